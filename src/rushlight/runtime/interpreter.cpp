#include "rushlight/runtime/interpreter.h"

#include <future>
#include <mutex>
#include <thread>

#include "rushlight/core/grad_mode.h"
#include "rushlight/ir/builtin.h"
#include "rushlight/ir/evaluate.h"
#include "rushlight/ops/autocast.h"
#include "rushlight/runtime/executable.h"

namespace rushlight {
namespace {

using ir::Datum;

/// See Note [Shared containers].
constinit std::mutex container_lock;

/// Past this many running forks, a call runs on the thread that forks it.
constexpr int kMostForks = 64;
constinit std::atomic<int> running_forks = 0;

struct RunningFork {
  RunningFork() { ++running_forks; }
  RunningFork(const RunningFork&) = delete;
  RunningFork& operator=(const RunningFork&) = delete;
  ~RunningFork() { --running_forks; }
};

constexpr int64_t kTripsBetweenPolls = 1 << 12;

Datum execute(const Executable& executable, std::span<const Datum> arguments);

class ForkedCall final : public ir::Future {
 public:
  ForkedCall(std::shared_ptr<const Executable> executable, std::vector<Datum> arguments) {
    std::packaged_task<Datum()> task([=, grad = grad_enabled, autocast = autocast_state] {
      const GradModeGuard grad_mode(grad);
      const ScopedValue autocast_mode(autocast_state, autocast);
      return execute(*executable, arguments);
    });
    result_ = task.get_future().share();
    // It counts from now, as a loop can fork faster than threads start.
    auto counted = std::make_unique<RunningFork>();
    if (running_forks > kMostForks) {
      task();
      return;
    }
    std::thread([task = std::move(task), counted = std::move(counted)]() mutable {
      task();
    }).detach();
  }

  Datum wait() override { return result_.get(); }

 private:
  std::shared_future<Datum> result_;
};

/// One call.
class Frame {
 public:
  explicit Frame(const Executable& executable) : registers_(executable.register_count) {
    for (const auto& [index, value] : executable.constants) registers_[index] = value;
  }
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;

  Datum& operator[](uint32_t index) { return registers_[index]; }

  [[gnu::always_inline]] void take(Code::Result result, Datum& target) {
    if (result.is_last_use) {
      target = std::move(registers_[result.index]);
    } else {
      target = registers_[result.index];
    }
  }

  void run(const Code& code) {
    const Instruction* instruction = code.instructions.data();
    for (const Instruction* end = instruction + code.instructions.size(); instruction != end;
         ++instruction) {
      if (instruction->blocks.empty()) {
        try {
          if (instruction->builtin) {
            registers_[instruction->first_output] = instruction->builtin(inputs_of(*instruction));
          } else {
            run_simple(*instruction);
          }
        } catch (const Error&) {
          ir::rethrow_at(instruction->node->location);
        }
      } else {
        run_control(*instruction);
      }
      release(instruction->releases);
    }
  }

 private:
  ir::Operands inputs_of(const Instruction& instruction) const {
    return {registers_.data(), instruction.inputs};
  }
  std::span<Datum> outputs_of(const Instruction& instruction) {
    return {registers_.data() + instruction.first_output, instruction.output_count};
  }

  void release(const Registers& indices) {
    for (const uint32_t index : indices) registers_[index] = {};
  }

  void run_simple(const Instruction& instruction) {
    const ir::Operands inputs = inputs_of(instruction);
    const ir::Node& node = *instruction.node;
    if (instruction.kind == ir::Node::Operator) return run_operator(instruction);
    if (instruction.may_append) {
      Datum& text = registers_[instruction.inputs[0]];
      outputs_of(instruction)[0] =
          text.try_append(inputs[1]) ? std::move(text) : node.builtin->run(inputs);
    } else if (instruction.kind == ir::Node::Fork) {
      std::vector<Datum> arguments;
      for (size_t i = 0; i < inputs.size(); ++i) arguments.push_back(inputs[i]);
      outputs_of(instruction)[0] =
          Ref<ir::Future>(Ref<ForkedCall>::make(instruction.forked, std::move(arguments)));
    } else if (!instruction.needs_lock) {
      ir::evaluate(node, inputs, outputs_of(instruction));
    } else if (instruction.kind == ir::Node::CallNative || node.calls("future.wait") ||
               node.calls("host.print")) {
      std::vector<Datum>
          copies;  // These may wait for another thread, so they cannot hold the lock.
      for (size_t i = 0; i < inputs.size(); ++i) copies.push_back(snapshot(inputs[i]));
      std::ranges::move(ir::evaluate(node, copies), outputs_of(instruction).begin());
    } else {
      const std::lock_guard locked(container_lock);
      ir::evaluate(node, inputs, outputs_of(instruction));
    }
  }

  void run_operator(const Instruction& instruction) {
    const ir::Operands inputs = inputs_of(instruction);
    SmallVector<Value, 12> arguments;
    std::unique_lock locked(container_lock, std::defer_lock);
    if (instruction.needs_lock) locked.lock();
    for (size_t i = 0; i < instruction.arguments.size(); ++i) {
      if (instruction.arguments[i]) {
        arguments.emplace_back(*instruction.arguments[i]);
      } else if (const Type& type = instruction.schema->parameters[i].type;
                 type.kind == TypeKind::Tensor && !type.is_list && inputs[i].is_tensor()) {
        arguments.emplace_back(inputs[i].tensor());
      } else {
        arguments.emplace_back(ir::to_value(inputs[i], type));
      }
    }
    if (locked) locked.unlock();
    ir::call_operator(*instruction.node, *instruction.schema, arguments, inputs,
                      outputs_of(instruction));
  }

  void run_control(const Instruction& instruction) {
    if (instruction.kind == ir::Node::Loop) return run_loop(instruction);
    const ir::Operands inputs = inputs_of(instruction);
    const bool is_else = instruction.kind == ir::Node::If && !inputs[0].to_bool();
    const Code& block = instruction.blocks[is_else ? 1 : 0];
    if (instruction.kind == ir::Node::GradMode) {
      const GradModeGuard mode(inputs[0].to_bool());
      run(block);
    } else if (instruction.kind == ir::Node::Autocast) {
      const ScopedValue restored(autocast_state, autocast_state);
      autocast_state[Device::parse(inputs[0].str()).type] =
          inputs[1].is_none() ? std::nullopt : std::optional(inputs[1].to_dtype());
      run(block);
    } else if (instruction.kind == ir::Node::Group && run_native(instruction)) {
      return;
    } else if (!block.instructions.empty()) {
      run(block);
    }
    for (uint32_t i = 0; i < instruction.output_count; ++i)
      take(block.results[i], registers_[instruction.first_output + i]);
    release(block.releases);
  }

  bool run_native(const Instruction& group) {
    try {
      return !group.needs_lock && group.node->native->run(inputs_of(group), outputs_of(group));
    } catch (const Error&) {
      ir::rethrow_at(group.node->location);
    }
  }

  /// Between trips the carried values wait in the outputs, as a result may be another parameter.
  void run_loop(const Instruction& loop) {
    const ir::Operands inputs = inputs_of(loop);
    const std::span<Datum> carried = outputs_of(loop);
    const Code& body = loop.blocks[0];
    Datum* parameters = &registers_[body.first_parameter];
    for (size_t i = 0; i < carried.size(); ++i) carried[i] = inputs[i + 2];
    const int64_t most_trips = inputs[0].to_int();
    bool goes_on = inputs[1].to_bool();
    for (int64_t trip = 0; goes_on && trip < most_trips; ++trip) {
      if (++trips_ % kTripsBetweenPolls == 0) ir::host().poll();
      parameters[0] = trip;
      std::ranges::move(carried, parameters + 1);
      run(body);
      goes_on = registers_[body.results[0].index].to_bool();
      for (size_t i = 0; i < carried.size(); ++i) take(body.results[i + 1], carried[i]);
      release(body.releases);
    }
  }

  SmallVector<Datum, 32> registers_;
  int64_t trips_ = 0;
};

Datum execute(const Executable& executable, std::span<const Datum> arguments) {
  Frame frame(executable);
  for (uint32_t i = 0; i < arguments.size(); ++i)
    frame[executable.code.first_parameter + i] = arguments[i];
  frame.run(executable.code);
  return frame[executable.code.results[0].index];
}

}  // namespace

Datum run(const ir::Function& function, std::vector<Datum> arguments) {
  const std::vector<ir::Function::Parameter>& parameters = function.parameters();
  RL_CHECK_AS(Type, arguments.size() <= parameters.size(),
              "{}: takes {} arguments, but {} were given", function.name(), parameters.size(),
              arguments.size());
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (i == arguments.size()) {
      RL_CHECK_AS(Type, parameters[i].default_value, "{}: needs the argument '{}'", function.name(),
                  parameters[i].name);
      arguments.push_back(snapshot(*parameters[i].default_value));
    }
    RL_CHECK_AS(Type, is_instance(arguments[i], function.parameter_type(i)),
                "{}: '{}' must be {}, not {}", function.name(), parameters[i].name,
                function.parameter_type(i), type_of(arguments[i]));
  }
  const Executable& executable = executable_of(function);
  Datum result = execute(executable, arguments);
  return executable.shares_containers ? snapshot(result) : result;
}

bool writes_containers(const ir::Function& function) {
  return executable_of(function).writes_containers;
}

const ir::Graph& executed_graph(const ir::Function& function) {
  return executable_of(function).graph;
}

Datum snapshot(const Datum& value) {
  if (value.tag() < Datum::Tag::Tuple) return value;
  const std::lock_guard locked(container_lock);
  return map_tensors(value, std::identity());
}

}  // namespace rushlight
