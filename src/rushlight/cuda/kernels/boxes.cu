// Definitions: `T`, which is float or double.

/// One block goes through the survivors in order, and its threads share the later boxes.
RL_KERNEL(kBlockThreads)
suppress_boxes(const T* boxes, const int64_t* groups, bool* survives, int64_t count,
               double threshold) {
  const auto area = [](const T* box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  const auto shared_length = [](const T* a, const T* b) {
    const T length = (b[2] < a[2] ? b[2] : a[2]) - (a[0] < b[0] ? b[0] : a[0]);
    return length < 0 ? T(0) : length;
  };
  for (int64_t i = threadIdx.x; i < count; i += kBlockThreads) survives[i] = true;
  __syncthreads();
  for (int64_t i = 0; i < count; ++i) {
    if (!survives[i]) continue;
    const T* kept = boxes + 4 * i;
    for (int64_t j = i + 1 + threadIdx.x; j < count && (!groups || groups[j] == groups[i]);
         j += kBlockThreads) {
      const T* box = boxes + 4 * j;
      const T shared = shared_length(kept, box) * shared_length(kept + 1, box + 1);
      if (shared / (area(kept) + area(box) - shared) > T(threshold)) survives[j] = false;
    }
    __syncthreads();
  }
}
