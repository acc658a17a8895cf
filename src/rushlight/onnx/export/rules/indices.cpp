// Reading and writing at indices.

#include "rushlight/ir/operators.h"
#include "rushlight/onnx/export/rule.h"
#include "rushlight/ops/shape/views.h"

namespace rushlight::onnx::exporter {
namespace {

Wire indices(const Call& c, size_t i) { return cast(c[i], DType::Int64); }

/// Advanced indexing, as one index into the indexed dimensions, which are joined.
struct Lookup {
  Lookup(Wire x, const Wires& given) {
    Shape indexed, others;
    int64_t dim = 0;
    const auto add = [&](Wire coordinates) {
      const Wire next = wrap_indices(coordinates, x.size(dim));
      places = places ? places * x.size(dim).wire() + next : next;
      indexed.push_back(dim++);
    };
    for (const Wire index : given) {
      if (!index) {
        others.push_back(dim++);
      } else if (index.dtype() > DType::UInt8) {
        add(index);
      } else {
        const Wire found = nonzero(index);
        for (int64_t d = 0; d < index.rank(); ++d) add(select(found, 0, d));
      }
    }
    while (dim < x.rank()) others.push_back(dim++);
    const auto count = std::ssize(indexed);
    first = indexed.back() - indexed[0] + 1 == count ? indexed[0] : 0;
    order.append(others.begin(), others.begin() + first);
    order.append(indexed.begin(), indexed.end());
    order.append(others.begin() + first, others.end());
    arranged = permute(x, order);
    table = flatten(arranged, first, first + count);
  }

  Shape order;
  int64_t first;  // The dimension of `table` that `places` index.
  Wire arranged, table, places;
};

Results index_rule(const Call& c) {
  const Lookup lookup(c[0], c.list(1));
  return take(lookup.table, lookup.first, lookup.places);
}

Results index_put_rule(const Call& c) {
  const Wires given = c.list(1);
  const Wire x = c[0], values = c.in(2);
  if (std::ranges::count_if(given, &Wire::operator bool) == 1 && values.numel() == 1 &&
      !c.flag(3)) {
    const auto found = std::ranges::find_if(given, &Wire::operator bool);
    const int64_t after = x.rank() - (found - given.begin()) - found->rank();
    if (found->dtype() == DType::Bool)
      return where(reshape(*found, join(found->sizes(), Sizes(after, 1))), reshape(values, {}), x);
  }
  const Lookup lookup(x, given);
  const int64_t first = lookup.first;
  const Sizes& table = lookup.table.sizes();
  const Sizes sizes = join(part(table, 0, first), lookup.places.sizes(), part(table, first + 1));
  const Wire spread =
      expand(reshape(values, part(values.sizes(), values.rank() - std::ssize(sizes))), sizes);
  const Wire rows = move_dim(flatten(spread, first, first + lookup.places.rank()), first, 0);
  const Wire written =
      put_rows(move_dim(lookup.table, first, 0), flatten(lookup.places), rows, c.flag(3));
  return permute(reshape(move_dim(written, 0, first), lookup.arranged.sizes()),
                 inverse_permutation(lookup.order));
}

Results scatter_rule(const Call& c) {
  const char* reduction = std::string_view(c.op->name).starts_with("scatter_add") ? "add" : nullptr;
  if (c.has(4)) reduction = c.text(4) == "add" ? "add" : "mul";
  return scatter(c[0], c.dim(1), indices(c, 2), c.in(3), reduction);
}

Wire scatter_reduce(Wire x, int64_t dim, Wire places, Wire values, const std::string& kind,
                    bool counts_self) {
  const DType dtype = widened(x.dtype());
  const auto put = [&](Wire start, Wire items, const char* reduction) {
    return scatter(cast(start, dtype), dim, places, cast(items, dtype), reduction);
  };
  const Wire one = scalar(1, dtype), zero = scalar(0, dtype);
  if (kind[0] == 'a')
    return put(counts_self ? x : put(x, values, nullptr), values, kind == "amax" ? "max" : "min");
  if (kind == "prod") return put(counts_self ? x : put(x, one, nullptr), values, "mul");
  const Wire sums = put(counts_self ? x : put(x, zero, nullptr), values, "add");
  if (kind == "sum") return sums;
  const Wire counts = put(full(x.sizes(), counts_self ? 1 : 0, dtype), one, "add");
  return pointwise(x.is_floating() ? "true_divide" : "floor_divide", {sums, maximum(counts, one)});
}

Results scatter_reduce_rule(const Call& c) {
  return scatter_reduce(c[0], c.dim(1), indices(c, 2), c[3], c.text(4), c.flag(5));
}

Results index_reduce_rule(const Call& c) {
  const Wire places =
      c[3].rank() == 0 ? indices(c, 2) : along(indices(c, 2), c.dim(1), c[3].rank());
  return scatter_reduce(c[0], c.dim(1), expand(places, broadcast(places.sizes(), c[3].sizes())),
                        c[3], c.text(4), c.flag(5));
}

/// index_add, index_copy and index_fill.
Results put_slices(const Call& c) {
  const bool adds = c.has(4);
  const Wire x = c[0].rank() == 0 ? flatten(c[0]) : move_dim(c[0], c.dim(1), 0);
  const Wire places = wrap_indices(flatten(c[2]), x.size(0));
  Wire rows = c.in(3);
  if (adds) rows = cast(cast(rows, widened(c.dtype())) * cast(c[4], widened(c.dtype())), c.dtype());
  rows = rows.rank() == 0 ? expand(rows, join(places.sizes(), part(x.sizes(), 1)))
                          : move_dim(rows, c.dim(1), 0);
  return reshape(move_dim(put_rows(x, places, rows, adds), 0, c.dim(1)), c[0].sizes());
}

Results masked_select_rule(const Call& c) {
  const Sizes sizes = broadcast(c[0].sizes(), c[1].sizes());
  return take(flatten(expand(c[0], sizes)), 0, true_places(c[1], sizes));
}

Results masked_scatter_rule(const Call& c) {
  const Sizes sizes = broadcast(c[0].sizes(), c[1].sizes());
  const Wire places = true_places(c[1], sizes),
             values = narrow(flatten(c[2]), 0, 0, places.size(0));
  return reshape(put_rows(flatten(expand(c[0], sizes)), places, values), sizes);
}

Results take_along_rule(const Call& c) {
  if (!c.has(2)) return take(flatten(c[0]), 0, wrap_indices(flatten(c[1]), c[0].numel()));
  const int64_t dim = c.dim(2);
  Sizes own = c[0].sizes(), wanted = c[1].sizes();
  own[dim] = wanted[dim] = 1;
  own = wanted = broadcast(own, wanted);
  own[dim] = c[0].size(dim);
  wanted[dim] = c[1].size(dim);
  return gather(expand(c[0], own), dim, expand(wrap_indices(c[1], own[dim]), wanted));
}

Results one_hot_rule(const Call& c) {
  const Size count =
      c.size(1) != -1 ? c.size(1) : Size::of(reduce("ReduceMax", flatten(c[0]), {0}, false)) + 1;
  return equal(unsqueeze(c[0], -1), arange(count));
}

/// How many of the sorted values come before each of the others.
Wire search(Wire sorted, Wire values, bool right, DType dtype) {
  sorted = cast(sorted.rank() > 1 ? unsqueeze(sorted, -2) : sorted, widened(dtype));
  values = cast(unsqueeze(values, -1), widened(dtype));
  const Wire is_before = right ? ~less(values, sorted) : ~less_equal(values, sorted);
  return reduce("ReduceSum", cast(is_before, DType::Int64), {-1}, false);
}

Results searchsorted_rule(const Call& c) {
  const Wire sorted = c.has(5) ? gather(c[0], -1, c[5]) : c[0];
  return search(sorted, c[1], c.flag(3) || (c.has(4) && c.text(4) == "right"), c.operand_dtype);
}

Results isin_rule(const Call& c) {
  const DType dtype = widened(c.operand_dtype);
  const Wire matches = equal(unsqueeze(cast(c[0], dtype), -1), flatten(cast(c[1], dtype)));
  const Wire is_in =
      cast(reduce("ReduceSum", cast(matches, DType::Int64), {-1}, false), DType::Bool);
  return c.flag(3) ? ~is_in : is_in;
}

constexpr const char* kComputedIndices = "indices that are not constants";

constexpr Rule kRules[] = {
    {"gather", 7, [](const Call& c) -> Results { return gather(c[0], c.dim(1), indices(c, 2)); }},
    {"index_select", 7,
     [](const Call& c) -> Results {
       return c[0].rank() == 0 ? c[0] : take(c[0], c.dim(1), flatten(indices(c, 2)));
     }},
    {"embedding _embedding", 7,
     [](const Call& c) -> Results { return take(c[0], 0, indices(c, 1)); }},
    {"take", 7,
     [](const Call& c) -> Results {
       return take(flatten(c[0]), 0, wrap_indices(c[1], c[0].numel()));
     }},
    {"take_along_dim", 7, take_along_rule},
    {"_index", 7, index_rule, "masks that are not constants"},
    {"_index", 9, index_rule},
    {"index_put", 7, index_put_rule, "`accumulate`, and indices that are not constants"},
    {"index_put", 9, index_put_rule, "`accumulate`"},
    {"index_put", 16, index_put_rule},
    {"scatter index_copy index_fill", 7,
     [](const Call& c) -> Results {
       return c.op->name[0] == 's' ? scatter_rule(c) : put_slices(c);
     },
     kComputedIndices},
    {"scatter", 9, scatter_rule},
    {"index_copy index_fill", 9, put_slices},
    {"scatter_add scatter.combine scatter.combine_value", 16, scatter_rule},
    {"index_add", 16, put_slices},
    {"scatter_reduce", 16, scatter_reduce_rule, "amax and amin"},
    {"scatter_reduce", 18, scatter_reduce_rule},
    {"index_reduce", 16, index_reduce_rule, "amax and amin"},
    {"index_reduce", 18, index_reduce_rule},
    {"_nonzero", 9, [](const Call& c) -> Results { return transpose(nonzero(c[0]), 0, 1); }},
    {"masked_select", 9, masked_select_rule},
    {"masked_scatter", 9, masked_scatter_rule},
    {"one_hot", 7, one_hot_rule, "a number of classes that depends on data"},
    {"one_hot", 9, one_hot_rule},
    {"searchsorted", 7, searchsorted_rule},
    {"bucketize", 7,
     [](const Call& c) -> Results { return search(c[1], c[0], c.flag(3), c.operand_dtype); }},
    {"isin", 7, isin_rule},
};

}  // namespace

std::span<const Rule> index_rules() { return kRules; }

}  // namespace rushlight::onnx::exporter
