#include "rushlight/base/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <system_error>

namespace rushlight {
namespace {

template <class Result>
Result checked(Result result) {
  if (result < 0) fail_with_errno();
  return result;
}

const char* c_path(const std::string& path) {
  RL_CHECK_AS(Value, path.find('\0') == std::string::npos, "the path has a null byte");
  return path.c_str();
}

/// With its last slash, or empty.
std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

bool is_in_proc(const std::string& path) {
  struct statfs system {};
  return statfs((folder_of(path) + ".").c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/// The file that writing to `path` would change or make. Empty for what no other file can stand
/// for: a device, a pipe, or a descriptor that is open already, as /dev/stdout is.
std::string replaceable(std::string path) {
  struct stat status {};
  if (stat(c_path(path), &status) == 0) {
    if (S_ISDIR(status.st_mode)) throw FileError(EISDIR, "it is a directory");
    if (!S_ISREG(status.st_mode)) return "";
  } else if (errno != ENOENT) {
    fail_with_errno();  // A circle of links, among others.
  }
  char text[PATH_MAX];
  for (ssize_t length = 0; (length = readlink(path.c_str(), text, PATH_MAX)) > 0;) {
    if (is_in_proc(path)) return "";
    path = (text[0] == '/' ? "" : folder_of(path)) + std::string(text, length);
  }
  return path;
}

/// A file that a killed process does not leave behind. Negative where it could not be given a name
/// later: on NFS and FAT, without /proc, and on Android, which refuses links.
int open_unnamed([[maybe_unused]] const std::string& folder) {
#ifdef __ANDROID__
  return -1;
#else
  if (access("/proc/self/fd", X_OK) != 0) return -1;
  return open((folder + ".").c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
#endif
}

}  // namespace

FileError::FileError(int code, const std::string& message)
    : Error(code == ENOENT ? ErrorKind::FileNotFound : ErrorKind::OS, message), code(code) {}

void fail_with_errno() {
  const int code = errno;
  throw FileError(code, std::generic_category().message(code));
}

void fail_again(const Error& error, const std::string& message) {
  if (const auto* refusal = dynamic_cast<const FileError*>(&error))
    throw FileError(refusal->code, message);
  throw Error(error.kind(), message);
}

FileDescriptor::FileDescriptor(int number) : number(checked(number)) {}
FileDescriptor::~FileDescriptor() { close(number); }

// Without O_NONBLOCK, opening a pipe would wait for a writer.
InputFile::InputFile(const std::string& path)
    : descriptor_(open(c_path(path), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status {};
  checked(fstat(descriptor(), &status));
  if (S_ISDIR(status.st_mode)) throw FileError(EISDIR, "it is a directory");
  if (!S_ISREG(status.st_mode)) throw FileError(EINVAL, "it is not a regular file");
  size_ = status.st_size;
}

void InputFile::read(int64_t offset, int64_t length, void* target) const {
  for (int64_t done = 0; done < length;) {
    const int64_t count = checked(TEMP_FAILURE_RETRY(
        pread(descriptor(), static_cast<char*>(target) + done, length - done, offset + done)));
    RL_CHECK_AS(OS, count > 0, "the file shrank while it was read");
    done += count;
  }
}

std::string InputFile::start(int64_t length) const {
  std::string bytes(std::min(length, size_), '\0');
  read(0, std::ssize(bytes), bytes.data());
  return bytes;
}

Draft::Draft(const std::string& path)
    : target_(replaceable(path)),
      name_(format("{}.rushlight-{:08x}.tmp", folder_of(target_), std::random_device()())),
      file_([&] {
        if (target_.empty()) return open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC);
        struct stat old {};
        const bool exists = stat(target_.c_str(), &old) == 0;
        int number = open_unnamed(folder_of(target_));
        is_unnamed_ = number >= 0;
        if (!is_unnamed_)
          number = checked(open(name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
        if (exists) fchmod(number, old.st_mode & 0777);  // FAT has no permissions to keep.
        return number;
      }()) {}

Draft::~Draft() {
  if (!target_.empty()) unlink(name_.c_str());
}

void Draft::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    bytes.remove_prefix(
        checked(TEMP_FAILURE_RETRY(::write(descriptor(), bytes.data(), bytes.size()))));
  }
}

void Draft::commit() const {
  if (target_.empty()) return;
  checked(fsync(descriptor()));
  if (is_unnamed_) {
    const std::string handle = format("/proc/self/fd/{}", descriptor());
    checked(linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, name_.c_str(), AT_SYMLINK_FOLLOW));
  }
  checked(std::rename(name_.c_str(), target_.c_str()));
  // The file is replaced by now, so a folder that cannot be read or flushed is no failure.
  const int folder = open((folder_of(target_) + ".").c_str(), O_RDONLY | O_CLOEXEC);
  if (folder >= 0) fsync(FileDescriptor(folder).number);
}

void replace_file(const std::string& path, FunctionRef<void(ByteSink)> fill) {
  const Draft draft(path);
  fill([&](std::string_view bytes) { draft.write(bytes); });
  draft.commit();
}

}  // namespace rushlight
