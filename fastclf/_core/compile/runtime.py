"""The helpers that are linked into every entry point, in LLVM's assembly language.

They stand in for Numba's C library, so that machine code runs in a process that has not imported
Numba. They call only Python's stable C interface, and read the fields of a NumPy array that are
part of NumPy's ABI.
"""

# A Python object opens with words of its own, and then has a pointer to its class.
_OBJECT = f"%object = type {{ [{object.__basicsize__ // 8 - 1} x i64], ptr }}"

# Each returns whether the object is of the expected kind. If an error is set, it is not.
_ARGUMENTS = """
; data, ndim, shape, strides, base, dtype, flags
%ndarray = type { %object, ptr, i32, ptr, ptr, ptr, ptr, i32 }
; As Numba holds an array: allocation, parent, size, item size, data; then shape and strides.
%header = type { ptr, ptr, i64, i64, ptr, [0 x i64] }

declare i32 @PyType_IsSubtype(ptr, ptr)
declare i32 @PyObject_IsInstance(ptr, ptr)
declare i32 @PyObject_RichCompareBool(ptr, ptr, i32)
declare i64 @PyTuple_Size(ptr)
declare ptr @PyTuple_GetItem(ptr, i64)

define ptr @class_of(ptr %value) {
  %field = getelementptr %object, ptr %value, i64 0, i32 1
  %class = load ptr, ptr %field
  ret ptr %class
}

define i1 @is_tuple(ptr %value, ptr %constants, i64 %at, i64 %length) noinline {
  %class = call ptr @class_of(ptr %value)
  %expected = call ptr @PyTuple_GetItem(ptr %constants, i64 %at)
  %same = icmp eq ptr %class, %expected
  br i1 %same, label %measure, label %no
measure:
  %size = call i64 @PyTuple_Size(ptr %value)
  %fits = icmp eq i64 %size, %length
  ret i1 %fits
no:
  ret i1 false
}

; To Python, a bool is an int as well.
define i1 @is_scalar(ptr %value, ptr %constants, i64 %at, i64 %may_be_bool) noinline {
  %classes = call ptr @PyTuple_GetItem(ptr %constants, i64 %at)
  %answer = call i32 @PyObject_IsInstance(ptr %value, ptr %classes)
  %fits = icmp eq i32 %answer, 1
  %class = call ptr @class_of(ptr %value)
  %bool = call ptr @PyTuple_GetItem(ptr %constants, i64 2)
  %not_bool = icmp ne ptr %class, %bool
  %any = icmp ne i64 %may_be_bool, 0
  %allowed = or i1 %not_bool, %any
  %both = and i1 %fits, %allowed
  ret i1 %both
}

define i1 @take_array(ptr %value, ptr %constants, i64 %at,
                      i64 %ndim, i64 %item_size, i64 %mask, i64 %flags, ptr %out) noinline {
  %class = call ptr @class_of(ptr %value)
  %base = call ptr @PyTuple_GetItem(ptr %constants, i64 1)
  %answer = call i32 @PyType_IsSubtype(ptr %class, ptr %base)
  %is_array = icmp ne i32 %answer, 0
  br i1 %is_array, label %layout, label %no
layout:
  %array = load %ndarray, ptr %value
  %its_ndim.32 = extractvalue %ndarray %array, 2
  %its_flags.32 = extractvalue %ndarray %array, 7
  %its_ndim = zext i32 %its_ndim.32 to i64
  %its_flags = zext i32 %its_flags.32 to i64
  %relevant = and i64 %its_flags, %mask
  %ndim_fits = icmp eq i64 %its_ndim, %ndim
  %flags_fit = icmp eq i64 %relevant, %flags
  %fits = and i1 %ndim_fits, %flags_fit
  br i1 %fits, label %items, label %no
items:
  %its_dtype = extractvalue %ndarray %array, 6
  %dtype = call ptr @PyTuple_GetItem(ptr %constants, i64 %at)
  %equal = call i32 @PyObject_RichCompareBool(ptr %its_dtype, ptr %dtype, i32 2)
  %same = icmp eq i32 %equal, 1
  %shape = extractvalue %ndarray %array, 3
  %strides = extractvalue %ndarray %array, 4
  br i1 %same, label %next, label %no
next:
  %axis = phi i64 [0, %items], [%following, %copy]
  %size = phi i64 [1, %items], [%product, %copy]
  %more = icmp ult i64 %axis, %ndim
  br i1 %more, label %copy, label %finish
copy:
  %length.at = getelementptr i64, ptr %shape, i64 %axis
  %stride.at = getelementptr i64, ptr %strides, i64 %axis
  %length = load i64, ptr %length.at
  %stride = load i64, ptr %stride.at
  %length.out = getelementptr %header, ptr %out, i64 0, i32 5, i64 %axis
  %stride.out = getelementptr i64, ptr %length.out, i64 %ndim
  store volatile i64 %length, ptr %length.out ; Volatile keeps so short a loop from being unrolled.
  store i64 %stride, ptr %stride.out
  %product = mul i64 %size, %length
  %following = add i64 %axis, 1
  br label %next
finish:
  ; With no allocation, nothing counts references to it, so threads have nothing to contend for.
  %data = extractvalue %ndarray %array, 1
  %with_size = insertvalue %header zeroinitializer, i64 %size, 2
  %with_item_size = insertvalue %header %with_size, i64 %item_size, 3
  %whole = insertvalue %header %with_item_size, ptr %data, 4
  store %header %whole, ptr %out
  ret i1 true
no:
  ret i1 false
}
"""

# An allocation is laid out and freed as Numba's is, so the two can be mixed.
_ALLOCATION = """
; references, destructor, its argument, data, size, allocator
%allocation = type { i64, ptr, ptr, ptr, i64, ptr }

declare ptr @PyMem_RawMalloc(i64)
declare void @PyMem_RawFree(ptr)

define noalias ptr @NRT_MemInfo_alloc_aligned(i64 %size, i32 %alignment.32) noinline {
  %alignment = zext i32 %alignment.32 to i64
  %before = add i64 %alignment, 48
  %total = add i64 %size, %before
  %block = call ptr @PyMem_RawMalloc(i64 %total)
  %failed = icmp eq ptr %block, null
  br i1 %failed, label %done, label %fill
fill:
  %start = ptrtoint ptr %block to i64
  %latest = add i64 %start, %before
  %mask = sub i64 0, %alignment
  %address = and i64 %latest, %mask
  %data = inttoptr i64 %address to ptr
  %counted = insertvalue %allocation zeroinitializer, i64 1, 0
  %with_data = insertvalue %allocation %counted, ptr %data, 3
  %whole = insertvalue %allocation %with_data, i64 %size, 4
  store %allocation %whole, ptr %block
  br label %done
done:
  ret ptr %block
}

define void @NRT_MemInfo_call_dtor(ptr %block) noinline {
  %fields = load %allocation, ptr %block
  %destructor = extractvalue %allocation %fields, 1
  %plain = icmp eq ptr %destructor, null
  br i1 %plain, label %free, label %destroy
destroy:
  %argument = extractvalue %allocation %fields, 2
  %data = extractvalue %allocation %fields, 3
  %size = extractvalue %allocation %fields, 4
  call void %destructor(ptr %data, i64 %size, ptr %argument)
  br label %free
free:
  call void @PyMem_RawFree(ptr %block)
  ret void
}
"""

# The strides for `reshape`, which has checked the size. It fails unless the array is in C order.
_RESHAPE = """
define i32 @numba_attempt_nocopy_reshape(i64 %ndim, ptr %shape, ptr %strides,
    i64 %new_ndim, ptr %new_shape, ptr %new_strides, i64 %item_size, i32 %in_f_order) {
  %expected = alloca i64, i64 32
  %bytes = call i64 @c_strides(i64 %ndim, ptr %shape, ptr %expected, i64 %item_size)
  call i64 @c_strides(i64 %new_ndim, ptr %new_shape, ptr %new_strides, i64 %item_size)
  %empty = icmp eq i64 %bytes, 0
  %first = select i1 %empty, i64 %ndim, i64 0
  br label %next
next:
  %axis = phi i64 [%first, %0], [%following, %compare]
  %more = icmp slt i64 %axis, %ndim
  br i1 %more, label %compare, label %done
compare:
  %length.at = getelementptr i64, ptr %shape, i64 %axis
  %stride.at = getelementptr i64, ptr %strides, i64 %axis
  %wanted.at = getelementptr i64, ptr %expected, i64 %axis
  %length = load i64, ptr %length.at
  %stride = load i64, ptr %stride.at
  %wanted = load i64, ptr %wanted.at
  %unused = icmp eq i64 %length, 1
  %same = icmp eq i64 %stride, %wanted
  %fits = or i1 %unused, %same
  %following = add i64 %axis, 1
  br i1 %fits, label %next, label %done
done:
  %possible = phi i32 [1, %next], [0, %compare]
  ret i32 %possible
}

define i64 @c_strides(i64 %ndim, ptr %shape, ptr %strides, i64 %item_size) {
  br label %next
next:
  %left = phi i64 [%ndim, %0], [%axis, %fill]
  %bytes = phi i64 [%item_size, %0], [%product, %fill]
  %more = icmp sgt i64 %left, 0
  br i1 %more, label %fill, label %done
fill:
  %axis = sub i64 %left, 1
  %length.at = getelementptr i64, ptr %shape, i64 %axis
  %stride.at = getelementptr i64, ptr %strides, i64 %axis
  %length = load i64, ptr %length.at
  store i64 %bytes, ptr %stride.at
  %product = mul i64 %bytes, %length
  br label %next
done:
  ret i64 %bytes
}
"""

RUNTIME = "\n".join([_OBJECT, _ARGUMENTS, _ALLOCATION, _RESHAPE])
