// Reading files, and replacing them in one step.
#pragma once

#include <string>

#include "rushlight/base/error.h"
#include "rushlight/base/function_ref.h"

namespace rushlight {

/// What the system refuses. Python raises the OSError that the code stands for.
class [[gnu::visibility("default")]] FileError : public Error {
 public:
  FileError(int code, const std::string& message);

  const int code;  // A value of `errno`.
};

/// Throws the FileError that `errno` stands for.
[[noreturn]] void fail_with_errno();

/// Throws the same error with another message.
[[noreturn]] void fail_again(const Error& error, const std::string& message);

/// Runs `body`, and puts the file's name before the message of any Error. What reads or writes
/// below leaves the name out, so that it comes once, also for errors in the content.
template <class Body>
auto naming_file(const std::string& name, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    fail_again(error, name + ": " + error.what());
  }
}

class FileDescriptor {
 public:
  /// Takes the result of `open`, and throws if that failed.
  explicit FileDescriptor(int number);
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;
  ~FileDescriptor();

  const int number;
};

/// A regular file, open for reading. Threads may share it.
class InputFile {
 public:
  explicit InputFile(const std::string& path);

  int64_t size() const { return size_; }
  int descriptor() const { return descriptor_.number; }
  void read(int64_t offset, int64_t length, void* target) const;
  /// The first `length` bytes, or all if there are fewer.
  std::string start(int64_t length) const;

 private:
  FileDescriptor descriptor_;
  int64_t size_;
};

/// A new file that takes the place of `path` on `commit`, or else leaves no trace. A link is
/// followed, and the permissions are kept. A device or a pipe is written directly.
class Draft {
 public:
  explicit Draft(const std::string& path);
  ~Draft();

  int descriptor() const { return file_.number; }
  void write(std::string_view bytes) const;
  /// When it returns, the file and its name are on the disk.
  void commit() const;

 private:
  std::string target_, name_;
  bool is_unnamed_ = false;
  FileDescriptor file_;
};

using ByteSink = FunctionRef<void(std::string_view)>;

/// `fill` writes a Draft, which is committed unless it throws.
void replace_file(const std::string& path, FunctionRef<void(ByteSink)> fill);

}  // namespace rushlight
