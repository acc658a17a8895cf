includes: [rushlight/ops/create/copy.h]

operators:
  - schema: _to_copy(Tensor self, ScalarType dtype, MemoryFormat memory_format=preserve_format) -> Tensor
    variants: [function]
    kernel: to_copy_kernel
    cuda: same
    derivatives:
      self: grad

  - schema: _to_device(Tensor self, Device device, ScalarType dtype, MemoryFormat memory_format, bool non_blocking) -> Tensor
    kernel: to_device_kernel
    cuda: same
    derivatives:
      self: grad

  - schema: pin_memory(Tensor(a) self) -> Tensor(a)
    doc: The tensor in page-locked memory, which a GPU copies while the host carries on. With no GPU, itself.
    variants: [method]
    composite: page_locked(self)

  - schema: is_pinned(Tensor self) -> bool
    doc: Whether the tensor is in page-locked memory.
    variants: [method]
    composite: is_pinned_composite

  - schema: clone(Tensor self, *, MemoryFormat? memory_format=None) -> Tensor
    doc: A copy. A large one moves no bytes until either tensor is written.
    composite: _to_copy(self, self.dtype(), memory_format.value_or(MemoryFormat::Preserve))

  - schema: contiguous(Tensor(a) self, *, MemoryFormat memory_format=contiguous_format) -> Tensor(a)
    doc: The tensor itself if it is dense in the format, or else a copy that is.
    variants: [method]
    composite: contiguous_composite

  - schema: to.dtype(Tensor(a) self, ScalarType dtype, bool non_blocking=False, bool copy=False, *, MemoryFormat? memory_format=None) -> Tensor(a)
    doc: The tensor with another dtype, device or memory format; itself if nothing would change.
    variants: [method]
    composite: to(self, std::optional<Device>(), dtype, non_blocking, copy, memory_format)

  - schema: to.other(Tensor(a) self, Tensor other, bool non_blocking=False, bool copy=False, *, MemoryFormat? memory_format=None) -> Tensor(a)
    variants: [method]
    composite: to(self, other.device(), other.dtype(), non_blocking, copy, memory_format)

  - schema: to.device(Tensor(a) self, Device? device=None, ScalarType? dtype=None, bool non_blocking=False, bool copy=False, *, MemoryFormat? memory_format=None) -> Tensor(a)
    variants: [method]
    composite: to_composite

  - schema: type_as(Tensor(a) self, Tensor other) -> Tensor(a)
    doc: The tensor with the dtype and device of `other`.
    variants: [method]
    composite: to(self, other)

  - schema: copy_(Tensor(a!) self, Tensor src, bool non_blocking=False) -> Tensor(a!)
    doc: Overwrites the tensor with `src`, broadcast and converted.
    variants: [method]
    takes_numbers: true
    kernel: copy_kernel
    cuda: same
    any_device: [src]
    derivatives:
      self: zeros_like(grad)
      src: grad

  - schema: fill_(Tensor(a!) self, Tensor value) -> Tensor(a!)
    doc: Sets every element to `value`.
    takes_numbers: true
    kernel: fill_kernel
    cuda: same
    any_device: [value]
    derivatives:
      self: zeros_like(grad)
      value: grad

  - schema: fill(Tensor self, Tensor value) -> Tensor
    doc: As `fill_`, on a copy.
    variants: [function]
    takes_numbers: after_first
    composite: fill_composite

  - schema: zero_(Tensor(a!) self) -> Tensor(a!)
    doc: Sets every element to zero.
    composite: fill_(self, 0)

  - schema: detach(Tensor(a) self) -> Tensor(a)
    doc: The same memory and version counter, outside the graph.
    composite: self.alias()
