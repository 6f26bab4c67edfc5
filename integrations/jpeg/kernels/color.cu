// Upsamples chroma and converts to packed RGB, with the rounding of libjpeg-turbo's default, "fancy" upsampling.
// A thread makes a run of four pixels in each of several rows. A row's last run may reach into the row's padding.

#include "common/planes.cuh"

// Past the picture's edge, the last sample is repeated.
DEVICE int sample_at(const Plane& plane, int x, int y) {
    const int column = clamp(x, plane.left, plane.right) - plane.left;
    const int row = clamp(y, plane.top, plane.bottom) - plane.top;
    return load(plane.samples + (row * plane.pitch + column));
}

// What is done to chroma. Doubling gives each pixel 3/4 of the nearer sample and 1/4 of the farther one.
enum Upsampling { GRAY, FULL_SIZE, DOUBLE_DOWN, DOUBLE_ACROSS, DOUBLE_BOTH, REPEAT_ACROSS, REPEAT_BOTH };

DEVICE Upsampling upsampling_of(const Picture* picture) {
    if (load(&picture->component_count) == 1) return GRAY;
    const Sampling luma = load(&picture->components[0].sampling);
    const Sampling chroma = load(&picture->components[1].sampling);
    const bool is_half_height = luma.blocks_down > chroma.blocks_down;
    if (luma.blocks_across == chroma.blocks_across) return is_half_height ? DOUBLE_DOWN : FULL_SIZE;
    // libjpeg-turbo does not interpolate so narrow a plane.
    if (chroma.width <= 2) return is_half_height ? REPEAT_BOTH : REPEAT_ACROSS;
    return is_half_height ? DOUBLE_BOTH : DOUBLE_ACROSS;
}

// Four times the value, at the frame's row `y`, of a column of a plane that has half the height.
DEVICE int between_rows(const Plane& plane, int x, int y) {
    const int nearer = y >> 1;
    const int farther = y & 1 ? nearer + 1 : nearer - 1;
    return 3 * sample_at(plane, x, nearer) + sample_at(plane, x, farther);
}

template <Upsampling HOW> DEVICE void double_across(const Plane& plane, int x, int y, int (&run)[RUN]) {
    int columns[4];
    #pragma unroll
    for (int i = 0; i < 4; i++) {
        const int column = ((x - 1) >> 1) + i;
        columns[i] = HOW == DOUBLE_BOTH ? between_rows(plane, column, y) : 4 * sample_at(plane, column, y);
    }
    // Between two columns lie an odd pixel and then an even one. They round differently, so that ties have no bias.
    const int odd_rounding = HOW == DOUBLE_BOTH ? 7 : 8;
    const int even_rounding = HOW == DOUBLE_BOTH ? 8 : 4;
    int pixels[6];
    #pragma unroll
    for (int i = 0; i < 3; i++) {
        pixels[2 * i] = (3 * columns[i] + columns[i + 1] + odd_rounding) >> 4;
        pixels[2 * i + 1] = (columns[i] + 3 * columns[i + 1] + even_rounding) >> 4;
    }
    #pragma unroll
    for (int i = 0; i < RUN; i++) run[i] = x & 1 ? pixels[i] : pixels[i + 1];
}

// A plane's values for the run of pixels that starts at (x, y).
template <Upsampling HOW> DEVICE void upsample(const Plane& plane, int x, int y, int (&run)[RUN]) {
    if constexpr (HOW == DOUBLE_ACROSS || HOW == DOUBLE_BOTH) {
        double_across<HOW>(plane, x, y, run);
    } else {
        #pragma unroll
        for (int i = 0; i < RUN; i++) {
            if (HOW == GRAY) run[i] = 128;
            if (HOW == FULL_SIZE) run[i] = sample_at(plane, x + i, y);
            if (HOW == DOUBLE_DOWN) run[i] = (between_rows(plane, x + i, y) + 1 + (y & 1)) >> 2;
            if (HOW == REPEAT_ACROSS) run[i] = sample_at(plane, (x + i) >> 1, y);
            if (HOW == REPEAT_BOTH) run[i] = sample_at(plane, (x + i) >> 1, y >> 1);
        }
    }
}

// JFIF's matrix, in 16 bits. Red is the lowest byte.
DEVICE u32 to_rgb(int luma, int cb, int cr) {
    const int base = (luma << 16) + (1 << 15);
    const int red = (base + 91881 * (cr - 128)) >> 16;
    const int green = (base - 22554 * (cb - 128) - 46802 * (cr - 128)) >> 16;
    const int blue = (base + 116130 * (cb - 128)) >> 16;
    return clamp(red, 0, 255) | clamp(green, 0, 255) << 8 | clamp(blue, 0, 255) << 16;
}

// Stores each of this thread's runs. `make(x, y, pixels)` makes the one that starts at (x, y) of the picture.
template <class Make> DEVICE void fill_tile(const Params& params, const Tile& tile, Make make) {
    constexpr int RUNS_ACROSS = TILE_WIDTH / RUN;
    const Picture* picture = params.pictures + tile.picture;
    const Area crop = load(&picture->crop);
    const int x = tile.x + threadIdx.x % RUNS_ACROSS * RUN;
    if (x >= crop.width) return;
    u8* column = params.frames + load(&picture->frame_at) + 3 * x;
    const int pitch = load(&picture->frame_pitch);
    const int end = min(tile.y + TILE_HEIGHT, crop.height);
    for (int y = tile.y + threadIdx.x / RUNS_ACROSS; y < end; y += THREADS / RUNS_ACROSS) {
        u32 pixels[RUN] = {};
        make(crop.x + x, crop.y + y, pixels);
        u32* words = reinterpret_cast<u32*>(column + y * pitch);
        store(words, pixels[0] | pixels[1] << 24);
        store(words + 1, pixels[1] >> 8 | pixels[2] << 16);
        store(words + 2, pixels[2] >> 16 | pixels[3] << 8);
    }
}

template <Upsampling HOW> DEVICE void convert_tile(const Params& params, const Tile& tile) {
    const Picture* picture = params.pictures + tile.picture;
    const Plane luma_plane = plane_of(params, picture, 0);
    const Plane cb_plane = plane_of(params, picture, 1);
    const Plane cr_plane = plane_of(params, picture, 2);
    fill_tile(params, tile, [&](int x, int y, u32(&pixels)[RUN]) {
        int luma[RUN];
        int cb[RUN];
        int cr[RUN];
        upsample<FULL_SIZE>(luma_plane, x, y, luma);
        upsample<HOW>(cb_plane, x, y, cb);
        upsample<HOW>(cr_plane, x, y, cr);
        #pragma unroll
        for (int i = 0; i < RUN; i++) pixels[i] = to_rgb(luma[i], cb[i], cr[i]);
    });
}

KERNEL(THREADS) convert_colors(const Params params) {
    const Tile tile = load(params.tiles + blockIdx.x);
    const Report report = load(params.reports + tile.picture);
    if (report.is_out_of_step || report.has_bad_scan || report.has_bad_block) {
        // The frame becomes black, or it would show a picture of an earlier batch.
        return fill_tile(params, tile, [](int, int, u32(&)[RUN]) {});
    }
    switch (upsampling_of(params.pictures + tile.picture)) {
        case GRAY: return convert_tile<GRAY>(params, tile);
        case FULL_SIZE: return convert_tile<FULL_SIZE>(params, tile);
        case DOUBLE_DOWN: return convert_tile<DOUBLE_DOWN>(params, tile);
        case DOUBLE_ACROSS: return convert_tile<DOUBLE_ACROSS>(params, tile);
        case DOUBLE_BOTH: return convert_tile<DOUBLE_BOTH>(params, tile);
        case REPEAT_ACROSS: return convert_tile<REPEAT_ACROSS>(params, tile);
        case REPEAT_BOTH: return convert_tile<REPEAT_BOTH>(params, tile);
    }
}
