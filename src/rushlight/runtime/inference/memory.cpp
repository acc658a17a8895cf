#include "rushlight/runtime/inference/memory.h"

#include "rushlight/base/integer.h"
#include "rushlight/runtime/inference/layers.h"

namespace rushlight::inference {
namespace {

constexpr int64_t kLineFloats = kAlignment / sizeof(float);

/// Regions that become some of the channels of others.
class Nesting {
 public:
  explicit Nesting(Plan& plan)
      : plan_(plan), widths_(plan.regions.size(), kUnused), hosts_(plan.regions.size()) {
    const auto note = [&](const Place& place, int64_t channels) {
      int64_t& width = widths_[place.region];
      const int64_t stride = place.pixel_stride;
      const bool agrees = stride > 0 && (width == kUnused || width == stride) &&
                          place.offset % stride + channels <= stride;
      width = agrees ? stride : 0;
    };
    for (Step& step : plan.steps) {
      // A residual must be laid out like the target.
      note(step.residual ? Place{step.target.region} : step.target, 0);
      if (step.averages) note(step.averages, 0);
      for (const Source& source : step.sources) note(source.place, source.shape.channels);
      step.for_each_read([&](const Place& place) { note(place, 0); });
    }
  }

  void run() {
    // The last concatenation of a growing list holds all the earlier ones.
    for (auto step = plan_.steps.rbegin(); step != plan_.steps.rend(); ++step) {
      if (step->as<Concatenation>() && place_parts(*step)) step->layer = nullptr;
    }
    std::erase_if(plan_.steps, [](const Step& step) { return !step.layer; });
    for (Step& step : plan_.steps) {
      step.target = resolved(step.target);
      if (step.averages) step.averages = resolved(step.averages);
      step.for_each_read([&](Place& place) { place = resolved(place); });
    }
  }

 private:
  static constexpr int64_t kUnused = -1;

  Place resolved(const Place& place) const {
    const Place& host = hosts_[place.region];
    if (!host) return place;
    if (host.pixel_stride == 0)
      return {host.region, host.offset + place.offset, place.pixel_stride};
    const int64_t width = widths_[place.region];
    return {host.region,
            host.offset + place.offset / width * host.pixel_stride + place.offset % width,
            host.pixel_stride};
  }

  bool is_free(int32_t region) const {
    return plan_.regions[region].home == Region::Arena && !hosts_[region];
  }

  /// Whether the step's sources follow each other from `start`.
  bool lie_at(const Step& step, Place start) const {
    return std::ranges::all_of(step.sources, [&](const Source& source) {
      const Place place = resolved(source.place);
      const int64_t offset = std::exchange(start.offset, start.offset + source.shape.channels);
      return place.region == start.region && place.offset == offset &&
             (place.pixel_stride == start.pixel_stride || is_one_row(source));
    });
  }

  /// True if nothing is left to copy.
  bool place_parts(const Step& step) {
    const Place first = resolved(step.sources[0].place);
    const int64_t width = step.target.pixel_stride;
    if (hosts_[step.sources[0].place.region].pixel_stride > 0 && is_free(step.target.region) &&
        widths_[step.target.region] == width && lie_at(step, first) &&
        first.offset % first.pixel_stride + width <= first.pixel_stride)
      hosts_[step.target.region] = first;
    Place next = resolved(step.target);
    for (const Source& source : step.sources) {
      const int32_t region = source.place.region;
      if (is_free(region) && source.numel() == plan_.regions[region].size) {
        if (widths_[region] == source.shape.channels) {
          hosts_[region] = next;
        } else if (is_one_row(source)) {
          hosts_[region] = {next.region, next.offset};
        }
      }
      next.offset += source.shape.channels;
    }
    return lie_at(step, resolved(step.target));
  }

  static bool is_one_row(const Source& source) { return source.numel() == source.shape.channels; }

  Plan& plan_;
  std::vector<int64_t> widths_;  // The pixel stride of all uses of a region, or 0 if it must stay.
  std::vector<Place> hosts_;     // Where a region has moved to; with no stride, in one piece.
};

/// A stretch of the arena, which regions take in turn.
struct Slot {
  int64_t size = 0;
  size_t last_use = 0;
  std::vector<int32_t> regions;
};

void place_in_arena(Plan& plan) {
  std::vector<size_t> last_use(plan.regions.size());
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    last_use[plan.steps[i].target.region] = i;
    plan.steps[i].for_each_read([&](const Place& place) { last_use[place.region] = i; });
  }
  std::vector<Slot> slots;
  std::vector<bool> is_placed(plan.regions.size());
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    for (const int32_t region : {plan.steps[i].target.region, plan.steps[i].averages.region}) {
      if (region < 0 || plan.regions[region].home != Region::Arena || is_placed[region]) continue;
      is_placed[region] = true;
      // The smallest free slot that is large enough, or else the largest. A small region does not
      // take a large slot, which would have the next large one need another.
      const int64_t size = round_up(plan.regions[region].size, kLineFloats);
      const auto misfit = [&](const Slot& slot) {
        return std::pair(slot.size < size, std::abs(slot.size - size));
      };
      Slot* best = nullptr;
      for (Slot& slot : slots) {
        if (slot.last_use < i && slot.size <= 16 * size && (!best || misfit(slot) < misfit(*best)))
          best = &slot;
      }
      if (!best) best = &slots.emplace_back();
      best->size = std::max(best->size, size);
      best->last_use = last_use[region];
      best->regions.push_back(region);
    }
  }
  // Threads divide images in the order of memory. With each region in the middle of its slot, a
  // thread mostly writes over lines that it wrote last, and need not take them from another core.
  for (const Slot& slot : slots) {
    for (const int32_t index : slot.regions) {
      Region& region = plan.regions[index];
      region.position =
          plan.arena_floats + (slot.size - region.size) / 2 / kLineFloats * kLineFloats;
    }
    plan.arena_floats += slot.size;
  }
}

}  // namespace

void plan_memory(Plan& plan) {
  Nesting(plan).run();
  place_in_arena(plan);
}

}  // namespace rushlight::inference
