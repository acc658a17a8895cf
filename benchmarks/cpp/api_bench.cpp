// The part of interfaces.py that uses the C++ API. It prints the seconds of one prediction, or with
// no model those of one training step.
//
//     api_bench INPUT.npy [MODEL]

#include "rushlight/rushlight.h"
#include "timing.h"

namespace rushlight {
namespace {

constexpr double kBudget = 0.15;

/// The networks of TRAINED in served_networks.py.
nn::Sequential network_for(const Tensor& input) {
  if (input.dim() == 2) return nn::Sequential(nn::Linear(16, 32), nn::Tanh(), nn::Linear(32, 10));
  nn::Sequential net;
  for (const auto& [before, after] : {std::pair(3, 32), {32, 64}, {64, 128}}) {
    net.append(nn::Sequential(nn::Conv2d(before, after, 3, {.padding = 1, .bias = false}),
                              nn::BatchNorm2d(after), nn::ReLU(), nn::MaxPool2d(2)));
  }
  net.append(nn::Sequential(nn::Flatten(), nn::Linear(2048, 10)));
  return net;
}

double training_seconds(const Tensor& input) {
  const nn::Sequential net = network_for(input);
  const Tensor labels = randint(10, {input.size(0)});
  optim::Adam optimizer(net.parameters());
  return median_seconds(kBudget, [&] {
    optimizer.zero_grad();
    cross_entropy_loss(net(input), labels).backward();
    optimizer.step();
  });
}

double prediction_seconds(const Model& model, const Tensor& input) {
  const auto predict = [&] { model(input).data_ptr<float>(); };
  median_seconds(kBudget, predict);  // A new process is slower at first, and Python's is not new.
  return median_seconds(kBudget, predict);
}

void run(std::span<char*> files) {
  RL_CHECK(files.size() == 1 || files.size() == 2, "usage: api_bench INPUT.npy [MODEL]");
  const Tensor input = load_npy(files[0]);
  std::printf("%g\n", files.size() == 1 ? training_seconds(input)
                                        : prediction_seconds(Model::load(files[1]), input));
}

}  // namespace
}  // namespace rushlight

int main(int argc, char** argv) { return rushlight::benchmark_main(argc, argv, rushlight::run); }
