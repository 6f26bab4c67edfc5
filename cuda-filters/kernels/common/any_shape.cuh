// For a kernel that is built in two ways. As it stands, it reads its `Shape` from its
// parameters: that is the embedded PTX. With NVRTC at hand the shape is compiled in, which is faster.
#ifndef CUFRAME_ANY_SHAPE_CUH
#define CUFRAME_ANY_SHAPE_CUH

#ifdef SHAPE_WORDS
DEFINE_SHAPE(Shape);
constexpr bool IS_COMPILED_IN = true;
#define UNROLL_IF_COMPILED_IN _Pragma("unroll")
#else
constexpr bool IS_COMPILED_IN = false;
#define UNROLL_IF_COMPILED_IN _Pragma("unroll 1")
#endif

// Calls `make(shape, part)` for the first part or the second.
template <class Make> DEVICE void for_part([[maybe_unused]] const Shape& given, bool is_second, Make make) {
#ifdef SHAPE_WORDS
    // Each call gets a copy of the code, with its own part's shape folded in.
    if (is_second) {
        make(SHAPE, 1);
    } else {
        make(SHAPE, 0);
    }
#else
    make(given, is_second);
#endif
}

DEVICE const Shape& shape_in_use([[maybe_unused]] const Shape& given) {
#ifdef SHAPE_WORDS
    return SHAPE;
#else
    return given;
#endif
}

#endif
