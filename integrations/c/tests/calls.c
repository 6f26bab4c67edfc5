// Uses and misuses libcuframe from C, with no GPU. `cargo xtask test-c` runs it under valgrind.
// Planes and structs of unusual sizes lie on the heap, where a read past their end is caught.

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cuframe.h>

#define CHECK(condition) \
    do { \
        if (!(condition)) { \
            fprintf(stderr, "line %d: %s (last error: %s)\n", __LINE__, #condition, cuframe_last_error()); \
            exit(1); \
        } \
    } while (0)
#define OK(call) CHECK((call) == CUFRAME_OK)
#define REFUSED(call, kind, words) CHECK((call) == CUFRAME_ERROR_##kind && strstr(cuframe_last_error(), words))

static cuframe_converter *converter_for(const char *chain) {
    cuframe_converter *converter;
    OK(cuframe_new(chain, NULL, &converter));
    return converter;
}

static cuframe_frame described(const char *format, uint32_t width, uint32_t height) {
    return (cuframe_frame){.struct_size = sizeof(cuframe_frame), .format = format, .width = width, .height = height};
}

// A packed frame whose bytes count up from 0. The caller frees its first plane.
static cuframe_frame counting(const char *format, uint32_t width, uint32_t height) {
    cuframe_frame frame = described(format, width, height);
    size_t bytes;
    OK(cuframe_pack(&frame, NULL, &bytes));
    uint8_t *memory = malloc(bytes);
    for (size_t index = 0; index < bytes; index++) memory[index] = (uint8_t)index;
    OK(cuframe_pack(&frame, memory, NULL));
    return frame;
}

// A copy of a struct as another version's header would have it: `size` bytes, with zeros for new members.
static void *resized(const void *given, size_t given_size, size_t size) {
    size_t *copy = calloc(1, size);
    memcpy(copy, given, size < given_size ? size : given_size);
    *copy = size;
    return copy;
}

static void null_pointers_are_refused(void) {
    cuframe_converter *converter = converter_for("hflip"), *made = converter;
    cuframe_frame source = counting("nv12", 4, 2), output = counting("nv12", 4, 2), wrong = source;

    REFUSED(cuframe_new(NULL, NULL, &made), INVALID_ARGUMENT, "the chain is NULL");
    CHECK(made == NULL);
    REFUSED(cuframe_new("hflip", NULL, NULL), INVALID_ARGUMENT, "is NULL");
    REFUSED(cuframe_describe(NULL, &source, &output, NULL), INVALID_ARGUMENT, "the converter is NULL");
    REFUSED(cuframe_describe(converter, NULL, &output, NULL), INVALID_ARGUMENT, "the source is NULL");
    REFUSED(cuframe_describe(converter, &source, NULL, NULL), INVALID_ARGUMENT, "the output is NULL");
    REFUSED(cuframe_fix_output(NULL, &source, &output), INVALID_ARGUMENT, "the converter is NULL");
    REFUSED(cuframe_fix_output(converter, NULL, &output), INVALID_ARGUMENT, "the first frame is NULL");
    REFUSED(cuframe_fix_output(converter, &source, NULL), INVALID_ARGUMENT, "the output is NULL");
    REFUSED(cuframe_run(NULL, &source, &output), INVALID_ARGUMENT, "the converter is NULL");
    REFUSED(cuframe_run(converter, NULL, &output), INVALID_ARGUMENT, "the source is NULL");
    REFUSED(cuframe_run(converter, &source, NULL), INVALID_ARGUMENT, "the output is NULL");
    REFUSED(cuframe_pack(NULL, NULL, NULL), INVALID_ARGUMENT, "the frame is NULL");
    wrong.planes[1] = NULL;
    REFUSED(cuframe_run(converter, &wrong, &output), INVALID_ARGUMENT, "plane 1 of the source is NULL");
    wrong.format = NULL;
    REFUSED(cuframe_run(converter, &wrong, &output), INVALID_ARGUMENT, "format is NULL");
    OK(cuframe_run(converter, &source, &output));

    cuframe_free(NULL);
    cuframe_free(converter);
    free(source.planes[0]);
    free(output.planes[0]);
}

static void structs_may_be_longer_but_not_shorter(void) {
    cuframe_converter *converter = converter_for("scale=2:2"), *made;
    cuframe_frame source = described("gray", 4, 4);
    cuframe_options options = {.struct_size = sizeof options};

    const size_t too_short[] = {sizeof(size_t), sizeof options - 1};
    for (int index = 0; index < 2; index++) {
        void *frame = resized(&source, sizeof source, too_short[index]);
        void *shorter = resized(&options, sizeof options, too_short[index]);
        REFUSED(cuframe_describe(converter, frame, &source, NULL), INVALID_ARGUMENT, "struct_size of the source");
        REFUSED(cuframe_describe(converter, &source, frame, NULL), INVALID_ARGUMENT, "struct_size of the output");
        REFUSED(cuframe_new("null", shorter, &made), INVALID_ARGUMENT, "struct_size of the options");
        free(frame);
        free(shorter);
    }

    cuframe_frame *longer = resized(&source, sizeof source, sizeof source + 16);
    OK(cuframe_describe(converter, longer, longer, NULL));
    CHECK(longer->width == 2 && longer->struct_size == sizeof source + 16);
    ((char *)longer)[sizeof source + 15] = 1;
    REFUSED(cuframe_describe(converter, longer, &source, NULL), UNSUPPORTED, cuframe_version());
    longer->struct_size = SIZE_MAX;
    REFUSED(cuframe_describe(converter, longer, &source, NULL), INVALID_ARGUMENT, "struct_size");
    free(longer);

    void *longer_options = resized(&options, sizeof options, sizeof options + 8);
    OK(cuframe_new("null", longer_options, &made));
    free(longer_options);
    cuframe_free(made);
    cuframe_free(converter);
}

static void wrong_frames_are_refused(void) {
    cuframe_converter *converter = converter_for("hflip");
    cuframe_frame source = counting("nv12", 8, 4), output = counting("nv12", 8, 4);
    enum { SOURCE, OUTPUT };

#define REFUSED_AS(role, change, words) \
    do { \
        cuframe_frame frames[] = {source, output}; \
        frames[role].change; \
        REFUSED(cuframe_run(converter, &frames[SOURCE], &frames[OUTPUT]), INVALID_ARGUMENT, words); \
    } while (0)
    for (int role = SOURCE; role <= OUTPUT; role++) {
        REFUSED_AS(role, pitches[1] = 7, "a pitch of 7, but a row has 8 bytes");
        REFUSED_AS(role, pitches[0] = -7, "a pitch of -7");
        REFUSED_AS(role, pitches[0] = PTRDIFF_MAX, "no memory can hold");
        REFUSED_AS(role, pitches[1] = PTRDIFF_MIN, "no memory can hold");
        REFUSED_AS(role, format = "nv13", "nv13");
        REFUSED_AS(role, format = "\xff", "UTF-8");
        REFUSED_AS(role, width = 0, "0");
        REFUSED_AS(role, height = UINT32_MAX, "4294967295");
        REFUSED_AS(role, width = 6, "6x4");
        REFUSED_AS(role, memory = 2, "memory");
        REFUSED_AS(role, memory = CUFRAME_MEMORY_DEVICE, "no cuda_context");
    }
    REFUSED_AS(SOURCE, crop_left = UINT32_MAX, "crop");
    REFUSED_AS(SOURCE, range = 3, "range");
    REFUSED_AS(SOURCE, siting = 7, "siting");
    REFUSED_AS(SOURCE, transfer = 256, "transfer");
    REFUSED_AS(SOURCE, fields = 3, "fields");
    REFUSED_AS(OUTPUT, planes[1] = output.planes[0], "overlaps");
    REFUSED(cuframe_run(converter, &source, &source), INVALID_ARGUMENT, "overlaps");

    cuframe_free(converter);
    free(source.planes[0]);
    free(output.planes[0]);
}

static void wrong_chains_and_options_are_refused(void) {
    cuframe_converter *made;
    REFUSED(cuframe_new("blur", NULL, &made), INVALID_CHAIN, "blur");
    cuframe_options options = {.struct_size = sizeof options, .backend = 3};
    REFUSED(cuframe_new("null", &options, &made), INVALID_ARGUMENT, "backend");
    options.backend = CUFRAME_BACKEND_CUDA;
    REFUSED(cuframe_new("null", &options, &made), UNAVAILABLE, "driver");
    options = (cuframe_options){.struct_size = sizeof options, .cuda_stream = &options};
    REFUSED(cuframe_new("null", &options, &made), INVALID_ARGUMENT, "cuda_context");
}

static void crops_and_pitches_are_followed(void) {
    cuframe_converter *converter = converter_for("null");
    cuframe_frame source = counting("gray", 4, 3), output = counting("gray", 3, 2);
    uint8_t *from = source.planes[0], *to = output.planes[0];
    source.crop_left = source.crop_right = source.crop_top = 1;
    output.width = 2;

    // The output's third column is padding, and keeps its bytes.
    OK(cuframe_run(converter, &source, &output));
    CHECK(!memcmp(to, (uint8_t[]){5, 6, 2, 9, 10, 5}, 6));
    output.planes[0] = to + 3, output.pitches[0] = -3;
    OK(cuframe_run(converter, &source, &output));
    CHECK(!memcmp(to, (uint8_t[]){9, 10, 2, 5, 6, 5}, 6));
    source.planes[0] = from + 8, source.pitches[0] = -4;
    OK(cuframe_run(converter, &source, &output));
    CHECK(!memcmp(to, (uint8_t[]){1, 2, 2, 5, 6, 5}, 6));

    cuframe_free(converter);
    free(from);
    free(to);
}

static void count_warning(void *count, const char *message) {
    CHECK(strstr(message, "HDR"));
    ++*(int *)count;
}

static void outputs_are_described(void) {
    cuframe_frame hdr = described("p010", 64, 32), output = {.struct_size = sizeof output};
    hdr.transfer = 16, hdr.max_content_nits = 900, hdr.sample_width = hdr.sample_height = 1;
    uint32_t changes;
    int warnings = 0;
    cuframe_options options = {.struct_size = sizeof options, .warn = count_warning, .warn_data = &warnings};

    cuframe_converter *converter;
    OK(cuframe_new("scale=16:16:format=nv12", &options, &converter));
    OK(cuframe_describe(converter, &hdr, &output, NULL));
    OK(cuframe_describe(converter, &hdr, &output, &changes));
    CHECK(warnings == 1 && changes == (CUFRAME_CHANGES_SAMPLES | CUFRAME_CHANGES_POSITIONS));
    CHECK(!strcmp(output.format, "nv12") && output.width == 16 && output.sample_width == 2 * output.sample_height);
    CHECK(output.range == CUFRAME_RANGE_LIMITED && output.transfer == 16 && output.max_content_nits == 900);
    cuframe_free(converter);

    converter = converter_for("crop=64:32,tonemap_cuda");
    OK(cuframe_describe(converter, &hdr, &output, &changes));
    CHECK(changes == (CUFRAME_CHANGES_SAMPLES | CUFRAME_CHANGES_LIGHT));
    CHECK(output.transfer == 1 && output.max_content_nits == 0);
    cuframe_frame any_size = described("nv12", 0, 0);
    OK(cuframe_describe(converter, &any_size, &output, NULL));
    CHECK(output.width == 0 && output.matrix == 1 && output.range == 0);
    cuframe_free(converter);

    converter = converter_for("scale=iw:ih");
    cuframe_frame jpeg = described("yuvj420p", 8, 8);
    OK(cuframe_describe(converter, &jpeg, &output, &changes));
    CHECK(changes == 0 && !strcmp(output.format, "yuv420p") && output.range == CUFRAME_RANGE_FULL);
    cuframe_free(converter);
}

static void a_fixed_output_gives_another_shape_bars(void) {
    cuframe_converter *converter = converter_for("null");
    cuframe_frame first = described("gray", 6, 2), later = counting("rgb24", 4, 4), output = counting("gray", 6, 2);
    memset(later.planes[0], 255, 4 * 4 * 3);
    OK(cuframe_fix_output(converter, &first, &output));
    OK(cuframe_run(converter, &later, &output));
    CHECK(!memcmp(output.planes[0], (uint8_t[]){0, 0, 255, 255, 0, 0, 0, 0, 255, 255, 0, 0}, 12));
    cuframe_free(converter);
    free(later.planes[0]);
    free(output.planes[0]);
}

static void layers_are_blended_in_order(void) {
    cuframe_compositor *compositor;
    OK(cuframe_compositor_new(NULL, &compositor));
    cuframe_frame canvas = counting("gray", 4, 2), picture = counting("gray", 2, 1);
    uint8_t *samples = canvas.planes[0];
    memcpy(picture.planes[0], (uint8_t[]){100, 200}, 2);
    cuframe_frame right_half = picture;
    right_half.crop_left = 1;

    // The structs are longer than this header's, as a later version's may be.
    struct { cuframe_layer layer; uint64_t later; } layers[] = {
        {{.struct_size = sizeof layers[0], .source = &picture, .x = -1}, 0},
        {{.struct_size = sizeof layers[0], .source = &right_half, .x = 2, .height = 2}, 0},
        {{.struct_size = sizeof layers[0], .source = &picture, .x = 2, .y = 1, .transparency = 0.75}, 0},
    };
    OK(cuframe_compositor_run(compositor, &canvas, &layers[0].layer, 3));
    CHECK(!memcmp(samples, (uint8_t[]){200, 1, 200, 3, 4, 5, 175, 55}, 8));
    canvas.planes[0] = samples + 4, canvas.pitches[0] = -4;
    OK(cuframe_compositor_run(compositor, &canvas, &layers[0].layer, 1));
    OK(cuframe_compositor_run(compositor, &canvas, NULL, 0));
    CHECK(!memcmp(samples, (uint8_t[]){200, 1, 200, 3, 200, 5, 175, 55}, 8));

    cuframe_layer wrong = {.struct_size = sizeof wrong};
    REFUSED(cuframe_compositor_new(NULL, NULL), INVALID_ARGUMENT, "is NULL");
    REFUSED(cuframe_compositor_run(NULL, &canvas, &wrong, 1), INVALID_ARGUMENT, "the compositor is NULL");
    REFUSED(cuframe_compositor_run(compositor, NULL, &wrong, 1), INVALID_ARGUMENT, "the canvas is NULL");
    REFUSED(cuframe_compositor_run(compositor, &canvas, NULL, 1), INVALID_ARGUMENT, "a layer is NULL");
    REFUSED(cuframe_compositor_run(compositor, &canvas, &wrong, 1), INVALID_ARGUMENT, "layer 0: its source is NULL");
    wrong.source = &canvas;
    REFUSED(cuframe_compositor_run(compositor, &canvas, &wrong, 1), INVALID_ARGUMENT, "overlaps");
    wrong.source = &picture, wrong.transparency = 1.5;
    REFUSED(cuframe_compositor_run(compositor, &canvas, &wrong, 1), INVALID_ARGUMENT, "transparency");
    wrong.struct_size = 0;
    REFUSED(cuframe_compositor_run(compositor, &canvas, &wrong, 1), INVALID_ARGUMENT, "struct_size of a layer");

    cuframe_compositor_free(NULL);
    cuframe_compositor_free(compositor);
    free(samples);
    free(picture.planes[0]);
}

static void fields_are_woven_or_interpolated(void) {
    cuframe_deinterlacer *deinterlacer;
    OK(cuframe_deinterlacer_new(NULL, &deinterlacer));
    cuframe_frame frame = counting("gray", 1, 4), output = counting("gray", 1, 4), wider = counting("gray", 2, 4);
    const uint8_t stripes[] = {10, 90, 10, 90};
    memcpy(frame.planes[0], stripes, 4);
#define DEINTERLACE(...) cuframe_deinterlacer_run(deinterlacer, __VA_ARGS__)

    // Neighbours show that the stripes stand still. Without any, only the field's own rows count.
    OK(DEINTERLACE(&frame, &frame, &frame, CUFRAME_FIELD_FIRST, &output));
    CHECK(!memcmp(output.planes[0], stripes, 4));
    OK(DEINTERLACE(NULL, &frame, NULL, CUFRAME_FIELD_SECOND, &output));
    CHECK(!memcmp(output.planes[0], (uint8_t[]){90, 90, 90, 90}, 4));
    frame.fields = CUFRAME_FIELDS_BOTTOM_FIRST;
    OK(DEINTERLACE(NULL, &frame, NULL, CUFRAME_FIELD_SECOND, &output));
    CHECK(!memcmp(output.planes[0], (uint8_t[]){10, 10, 10, 10}, 4));

    REFUSED(cuframe_deinterlacer_new(NULL, NULL), INVALID_ARGUMENT, "is NULL");
    REFUSED(cuframe_deinterlacer_run(NULL, NULL, &frame, NULL, 0, &output), INVALID_ARGUMENT, "the deinterlacer is NULL");
    REFUSED(DEINTERLACE(NULL, NULL, NULL, 0, &output), INVALID_ARGUMENT, "the current frame is NULL");
    REFUSED(DEINTERLACE(NULL, &frame, NULL, 0, NULL), INVALID_ARGUMENT, "the output is NULL");
    REFUSED(DEINTERLACE(NULL, &frame, NULL, 2, &output), INVALID_ARGUMENT, "the field is 2");
    REFUSED(DEINTERLACE(NULL, &frame, &output, 0, &output), INVALID_ARGUMENT, "overlaps");
    REFUSED(DEINTERLACE(&wider, &frame, NULL, 0, &output), INVALID_ARGUMENT, "2x4");

    cuframe_deinterlacer_free(NULL);
    cuframe_deinterlacer_free(deinterlacer);
    free(frame.planes[0]);
    free(output.planes[0]);
    free(wider.planes[0]);
}

static void *flip_frames(void *converter) {
    CHECK(!strcmp(cuframe_last_error(), ""));
    for (uint32_t width = 1; width <= 40; width++) {
        cuframe_frame source = counting("gray", width, 2), output = counting("gray", width, 2);
        OK(cuframe_run(converter, &source, &output));
        CHECK(*(uint8_t *)output.planes[0] == width - 1);
        REFUSED(cuframe_run(converter, &source, NULL), INVALID_ARGUMENT, "the output");
        free(source.planes[0]);
        free(output.planes[0]);
    }
    return NULL;
}

static void threads_share_a_converter_but_not_their_errors(void) {
    cuframe_converter *converter = converter_for("hflip");
    pthread_t threads[4];
    REFUSED(cuframe_pack(NULL, NULL, NULL), INVALID_ARGUMENT, "the frame");
    for (int index = 0; index < 4; index++) CHECK(!pthread_create(&threads[index], NULL, flip_frames, converter));
    for (int index = 0; index < 4; index++) CHECK(!pthread_join(threads[index], NULL));
    CHECK(strstr(cuframe_last_error(), "the frame"));
    cuframe_free(converter);
}

int main(void) {
    null_pointers_are_refused();
    structs_may_be_longer_but_not_shorter();
    wrong_frames_are_refused();
    wrong_chains_and_options_are_refused();
    crops_and_pitches_are_followed();
    outputs_are_described();
    a_fixed_output_gives_another_shape_bars();
    layers_are_blended_in_order();
    fields_are_woven_or_interpolated();
    threads_share_a_converter_but_not_their_errors();
    puts("all calls behaved");
    return 0;
}
