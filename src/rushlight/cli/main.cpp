#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "rushlight/api/tensors.h"
#include "rushlight/base/thread_pool.h"
#include "rushlight/cli/commands.h"
#include "rushlight/core/grad_mode.h"

namespace rushlight::cli {
namespace {

constexpr int kMaxThreads = 1024;

CLI::App& add_command(CLI::App& app, Options& options, void (*action)(const Options&),
                      const char* name, const char* description) {
  CLI::App& command = *app.add_subcommand(name, description);
  command.callback([action, &options] { action(options); });
  command.add_option("MODEL", options.model, "An .rl or an ONNX file")->required();
  command.add_option("--method", options.method, "The model's method")->capture_default_str();
  command.add_flag_callback(
      "--no-optimize", [&options] { options.optimize = false; },
      "Take the model as saved, not frozen and optimised for inference");
  command
      .add_option_function<int>("-t,--threads", set_thread_count,
                                "Threads for one run; by default, the usable cores")
      ->check(CLI::Range(1, kMaxThreads));
  return command;
}

void add_commands(CLI::App& app, Options& options) {
  CLI::App& runner = add_command(app, options, run, "run", "Run a model on .npy files");
  runner.add_option("INPUT", options.inputs, "An .npy file for each input");
  runner
      .add_option("-o,--output", options.outputs,
                  "An .npy file, once or for each result; without it, they are printed")
      ->allow_extra_args(false);

  CLI::App& timer = add_command(app, options, bench, "bench", "Time a model, and each layer");
  CLI::Option* files = timer.add_option(
      "INPUT", options.inputs, "An .npy file for each input; by default, random ones that fit");
  timer.add_option("--shape", options.shapes, "A random float32 input, as 1,3,224,224; repeatable")
      ->allow_extra_args(false)
      ->excludes(files);
  timer.add_option("-c,--callers", options.callers, "Threads that call the model at once")
      ->check(CLI::Range(1, kMaxThreads))
      ->capture_default_str();
  CLI::Option* seconds =
      timer.add_option("--seconds", options.seconds, "About how long to time it")
          ->check(CLI::Range(0.0, 1e6))
          ->capture_default_str();
  timer.add_option("-n,--runs", options.runs, "Runs of all callers together, in place of a time")
      ->check(CLI::Range(int64_t{1}, kMostRuns))
      ->excludes(seconds);
  timer.add_option("--warmup", options.warmup, "Each caller's runs before the timing")
      ->check(CLI::Range(0, 1'000'000))
      ->capture_default_str();

  CLI::App& inspector = add_command(app, options, inspect, "inspect", "Describe a model");
  inspector.add_flag("--code", options.show_code, "Show the method as source");
  inspector.add_flag("--graph", options.show_graph, "Show what runs, after optimisation");
}

}  // namespace
}  // namespace rushlight::cli

int main(int argc, char** argv) {
  CLI::App app("Runs, times and describes rushlight and ONNX models.", "rushlight");
  rushlight::cli::Options options;
  const rushlight::NoGradGuard no_grad;
  try {
    app.set_version_flag("--version", rushlight::format("rushlight {}", rushlight::version()));
    app.require_subcommand(1);
    rushlight::cli::add_commands(app, options);
    app.parse(argc, argv);
    RL_CHECK_AS(OS, std::fflush(stdout) == 0 && !std::ferror(stdout),
                "the standard output could not be written");
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "rushlight: %s\n", error.what());
    return 1;
  }
}
