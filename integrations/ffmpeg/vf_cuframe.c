/*
 * The filters cuframe and scale_cuframe, for FFmpeg 7.1 and 9.
 *
 * libcuframe decides everything about the pixels. This file describes FFmpeg's links and frames
 * to it, and gives its answers back to them.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */

#include <float.h>

#include <cuframe.h>

#include "config.h"

#include "libavutil/bprint.h"
#include "libavutil/dovi_meta.h"
#include "libavutil/hwcontext.h"
#include "libavutil/mastering_display_metadata.h"
#include "libavutil/mem.h"
#include "libavutil/opt.h"
#include "libavutil/pixdesc.h"
#if CONFIG_CUDA
#include "libavutil/hwcontext_cuda_internal.h"
#endif

#include "avfilter.h"
#include "filters.h"
#include "formats.h"
#include "version_major.h"
#include "video.h"

#define IS_FFMPEG_9 (LIBAVFILTER_VERSION_MAJOR >= 12)

typedef struct CuframeContext {
    const AVClass *class;

    cuframe_converter *converter;
    /* The CUDA device whose context and stream the converter borrows, or NULL. */
    AVBufferRef *device;
    /* The pools of CUDA frames on its links, whose memory queued work may still be using. */
    AVBufferRef *input_pool, *output_pool;
    /* The range, matrix and siting that the chain sets. Those that it keeps are unspecified. */
    cuframe_frame chain_tags;
    int is_output_fixed;

    /* The options of both filters. */
    char *chain;
    int passthrough;
    int backend;

    /* The options of scale_cuframe, from which it writes its chain. */
    char *width, *height;
    int interp_algo;
    enum AVPixelFormat format;
    int use_filters;
    double param;
    int force_original_aspect_ratio;
    int force_divisible_by;
    int reset_sar;
} CuframeContext;

/* Logs a failure of libcuframe's, and returns FFmpeg's code for it. */
static int check(AVFilterContext *ctx, cuframe_status status)
{
    if (status == CUFRAME_OK)
        return 0;
    av_log(ctx, AV_LOG_ERROR, "%s\n", cuframe_last_error());
    switch (status) {
    case CUFRAME_ERROR_INVALID_ARGUMENT:
    case CUFRAME_ERROR_INVALID_CHAIN:    return AVERROR(EINVAL);
    case CUFRAME_ERROR_UNSUPPORTED:      return AVERROR(ENOSYS);
    case CUFRAME_ERROR_UNAVAILABLE:      return AVERROR(ENODEV);
    case CUFRAME_ERROR_OUT_OF_RESOURCES: return AVERROR(ENOMEM);
    default:                             return AVERROR_EXTERNAL;
    }
}

static void log_warning(void *ctx, const char *message)
{
    av_log(ctx, AV_LOG_WARNING, "%s\n", message);
}

/* Descriptions. FFmpeg's colour enums have the same numbers as cuframe's tags. */

static AVHWFramesContext *pool_at(const AVBufferRef *reference)
{
    return (AVHWFramesContext *)reference->data;
}

/* How the samples lie, in a frame or on a link of this format and pool. */
static enum AVPixelFormat layout_of(int format, const AVBufferRef *pool)
{
    return format == AV_PIX_FMT_CUDA && pool ? pool_at(pool)->sw_format : format;
}

static int is_yuv(const cuframe_frame *frame)
{
    return ff_fmt_is_regular_yuv(av_get_pix_fmt(frame->format));
}

static cuframe_frame describe_format(enum AVPixelFormat format)
{
    return (cuframe_frame){
        .struct_size = sizeof(cuframe_frame),
        .format      = av_get_pix_fmt_name(format),
    };
}

static cuframe_frame describe_link(AVFilterLink *link)
{
    const AVBufferRef *pool = ff_filter_link(link)->hw_frames_ctx;
    cuframe_frame frame     = describe_format(layout_of(link->format, pool));

    frame.width         = link->w;
    frame.height        = link->h;
    frame.sample_width  = FFMAX(link->sample_aspect_ratio.num, 0);
    frame.sample_height = FFMAX(link->sample_aspect_ratio.den, 0);
    /* These two are negotiated for YUV alone, though a CUDA link has them even when it carries RGB. */
    if (is_yuv(&frame)) {
        frame.range  = link->color_range;
        frame.matrix = link->colorspace;
    }
    return frame;
}

static cuframe_frame describe_frame(const AVFrame *from)
{
    const AVFrameSideData *light   = av_frame_get_side_data(from, AV_FRAME_DATA_CONTENT_LIGHT_LEVEL);
    const AVFrameSideData *display = av_frame_get_side_data(from, AV_FRAME_DATA_MASTERING_DISPLAY_METADATA);
    cuframe_frame frame            = describe_format(layout_of(from->format, from->hw_frames_ctx));

    frame.width         = from->width;
    frame.height        = from->height;
    frame.crop_left     = from->crop_left;
    frame.crop_top      = from->crop_top;
    frame.crop_right    = from->crop_right;
    frame.crop_bottom   = from->crop_bottom;
    frame.range         = from->color_range;
    frame.matrix        = from->colorspace;
    frame.primaries     = from->color_primaries;
    frame.transfer      = from->color_trc;
    frame.siting        = from->chroma_location;
    frame.sample_width  = FFMAX(from->sample_aspect_ratio.num, 0);
    frame.sample_height = FFMAX(from->sample_aspect_ratio.den, 0);
    frame.memory        = from->format == AV_PIX_FMT_CUDA ? CUFRAME_MEMORY_DEVICE : CUFRAME_MEMORY_HOST;
#if IS_FFMPEG_9
    frame.alpha = from->alpha_mode;
    /* FFmpeg has private numbers past H.273's, for curves and primaries that cuframe does not know. */
    if (frame.primaries > UINT8_MAX)
        frame.primaries = AVCOL_PRI_UNSPECIFIED;
    if (frame.transfer > UINT8_MAX)
        frame.transfer = AVCOL_TRC_UNSPECIFIED;
#endif
    if (from->flags & AV_FRAME_FLAG_INTERLACED)
        frame.fields = from->flags & AV_FRAME_FLAG_TOP_FIELD_FIRST ? CUFRAME_FIELDS_TOP_FIRST
                                                                   : CUFRAME_FIELDS_BOTTOM_FIRST;
    if (light)
        frame.max_content_nits = ((const AVContentLightMetadata *)light->data)->MaxCLL;
    if (display) {
        const AVMasteringDisplayMetadata *metadata = (const AVMasteringDisplayMetadata *)display->data;
        if (metadata->has_luminance && metadata->max_luminance.den > 0)
            frame.max_display_nits = av_rescale(FFMAX(metadata->max_luminance.num, 0), 1,
                                                metadata->max_luminance.den);
    }
    for (int i = 0; i < FF_ARRAY_ELEMS(frame.planes); i++) {
        frame.planes[i]  = from->data[i];
        frame.pitches[i] = from->linesize[i];
    }
    return frame;
}

static AVRational sample_aspect_of(const cuframe_frame *frame)
{
    return av_make_q(frame->sample_width, FFMAX(frame->sample_height, 1));
}

/* Gives a frame that still has the source's properties those of the output. */
static void tag_frame(AVFilterContext *ctx, AVFrame *out, const cuframe_frame *source, const cuframe_frame *made)
{
    const CuframeContext *s  = ctx->priv;
    const AVFilterLink *link = ctx->outputs[0];
    /* From YUV to YUV, a tag that was only assumed stays unspecified, as it does in FFmpeg's filters. */
    const int keeps_unknown = is_yuv(source) && is_yuv(made);

    if (!keeps_unknown || source->range)
        out->color_range = made->range;
    if (is_yuv(made) && link->color_range != AVCOL_RANGE_UNSPECIFIED)
        out->color_range = link->color_range;
    if (!keeps_unknown || source->matrix != AVCOL_SPC_UNSPECIFIED)
        out->colorspace = made->matrix;
    if (is_yuv(made) && link->colorspace != AVCOL_SPC_UNSPECIFIED)
        out->colorspace = link->colorspace;
    if (!keeps_unknown || source->siting || s->chain_tags.siting)
        out->chroma_location = made->siting;
    if (made->primaries != AVCOL_PRI_UNSPECIFIED)
        out->color_primaries = made->primaries;
    if (made->transfer != AVCOL_TRC_UNSPECIFIED)
        out->color_trc = made->transfer;
#if IS_FFMPEG_9
    out->alpha_mode = link->alpha_mode;
    if (made->alpha && av_pix_fmt_desc_get(av_get_pix_fmt(made->format))->flags & AV_PIX_FMT_FLAG_ALPHA)
        out->alpha_mode = made->alpha;
#endif

    out->sample_aspect_ratio = sample_aspect_of(made);
    out->crop_left = out->crop_top = out->crop_right = out->crop_bottom = 0;
    if (made->fields != source->fields) {
        out->flags &= ~(AV_FRAME_FLAG_INTERLACED | AV_FRAME_FLAG_TOP_FIELD_FIRST);
        if (made->fields)
            out->flags |= AV_FRAME_FLAG_INTERLACED;
        if (made->fields == CUFRAME_FIELDS_TOP_FIRST)
            out->flags |= AV_FRAME_FLAG_TOP_FIELD_FIRST;
    }
}

/* Removes the side data that no longer holds after these changes. */
static void drop_side_data(AVFrameSideData ***list, int *count, uint32_t changes)
{
#if IS_FFMPEG_9
    if (changes & CUFRAME_CHANGES_POSITIONS)
        av_frame_side_data_remove_by_props(list, count, AV_SIDE_DATA_PROP_SIZE_DEPENDENT);
    if (changes & CUFRAME_CHANGES_LIGHT)
        av_frame_side_data_remove_by_props(list, count, AV_SIDE_DATA_PROP_COLOR_DEPENDENT);
#else
    static const struct {
        enum AVFrameSideDataType type;
        uint32_t spoilt_by;
    } kinds[] = {
        { AV_FRAME_DATA_DETECTION_BBOXES,           CUFRAME_CHANGES_POSITIONS },
        { AV_FRAME_DATA_LCEVC,                      CUFRAME_CHANGES_POSITIONS },
        { AV_FRAME_DATA_MOTION_VECTORS,             CUFRAME_CHANGES_POSITIONS },
        { AV_FRAME_DATA_PANSCAN,                    CUFRAME_CHANGES_POSITIONS },
        { AV_FRAME_DATA_REGIONS_OF_INTEREST,        CUFRAME_CHANGES_POSITIONS },
        { AV_FRAME_DATA_VIDEO_HINT,                 CUFRAME_CHANGES_POSITIONS },
        { AV_FRAME_DATA_CONTENT_LIGHT_LEVEL,        CUFRAME_CHANGES_LIGHT },
        { AV_FRAME_DATA_DOVI_METADATA,              CUFRAME_CHANGES_LIGHT },
        { AV_FRAME_DATA_DOVI_RPU_BUFFER,            CUFRAME_CHANGES_LIGHT },
        { AV_FRAME_DATA_DYNAMIC_HDR_PLUS,           CUFRAME_CHANGES_LIGHT },
        { AV_FRAME_DATA_DYNAMIC_HDR_VIVID,          CUFRAME_CHANGES_LIGHT },
        { AV_FRAME_DATA_ICC_PROFILE,                CUFRAME_CHANGES_LIGHT },
        { AV_FRAME_DATA_MASTERING_DISPLAY_METADATA, CUFRAME_CHANGES_LIGHT },
    };

    for (int i = 0; i < FF_ARRAY_ELEMS(kinds); i++)
        if (changes & kinds[i].spoilt_by)
            av_frame_side_data_remove(list, count, kinds[i].type);
#endif
}

/* The converter's life. */

static av_cold void uninit(AVFilterContext *ctx)
{
    CuframeContext *s = ctx->priv;

    /* This waits for the device's stream, which the converter borrows, so it comes first. */
    cuframe_free(s->converter);
    s->converter       = NULL;
    s->is_output_fixed = 0;
    av_buffer_unref(&s->input_pool);
    av_buffer_unref(&s->output_pool);
    av_buffer_unref(&s->device);
}

/* Makes a converter that only answers questions, since the device is not known yet. */
static av_cold int init(AVFilterContext *ctx)
{
    CuframeContext *s       = ctx->priv;
    const cuframe_frame yuv = describe_format(AV_PIX_FMT_YUV420P);
    int ret                 = check(ctx, cuframe_new(s->chain, NULL, &s->converter));

    s->chain_tags = yuv;
    return ret < 0 ? ret : check(ctx, cuframe_describe(s->converter, &yuv, &s->chain_tags, NULL));
}

static av_cold int init_scale(AVFilterContext *ctx)
{
    CuframeContext *s  = ctx->priv;
    const char *format = s->format == AV_PIX_FMT_NONE ? "same" : av_get_pix_fmt_name(s->format);
    AVBPrint options, chain;
    int ret;

    av_bprint_init(&options, 0, AV_BPRINT_SIZE_UNLIMITED);
    av_bprint_init(&chain, 0, AV_BPRINT_SIZE_UNLIMITED);
    /* A chain is unescaped twice: once to find its filters, and once to find their options. */
    av_bprintf(&options, "w=");
    av_bprint_escape(&options, s->width, ":", AV_ESCAPE_MODE_BACKSLASH, 0);
    av_bprintf(&options, ":h=");
    av_bprint_escape(&options, s->height, ":", AV_ESCAPE_MODE_BACKSLASH, 0);
    av_bprintf(&options, ":interp_algo=%d:format=%s:use_filters=%d:param=%.17g"
               ":force_original_aspect_ratio=%d:force_divisible_by=%d:reset_sar=%d",
               s->interp_algo, format ? format : "unknown", s->use_filters, s->param,
               s->force_original_aspect_ratio, s->force_divisible_by, s->reset_sar);
    av_bprintf(&chain, "scale=");
    av_bprint_escape(&chain, options.str, ",;[]", AV_ESCAPE_MODE_BACKSLASH, 0);

    ret = av_bprint_is_complete(&options) && av_bprint_is_complete(&chain) ? 0 : AVERROR(ENOMEM);
    av_bprint_finalize(&options, NULL);
    av_bprint_finalize(&chain, &s->chain);
    return ret < 0 || !s->chain ? AVERROR(ENOMEM) : init(ctx);
}

static av_cold void uninit_scale(AVFilterContext *ctx)
{
    CuframeContext *s = ctx->priv;

    uninit(ctx);
    av_freep(&s->chain);
}

/* Makes the converter that filters: on the device of the input's frames, or else on the graph's. */
static int open_converter(AVFilterContext *ctx)
{
    CuframeContext *s       = ctx->priv;
    const AVBufferRef *pool = ff_filter_link(ctx->inputs[0])->hw_frames_ctx;
    const int is_cuda       = ctx->inputs[0]->format == AV_PIX_FMT_CUDA;
    AVBufferRef *device     = is_cuda && pool ? pool_at(pool)->device_ref : ctx->hw_device_ctx;
    cuframe_options options = {
        .struct_size = sizeof(options),
        .backend     = s->backend,
        .warn        = log_warning,
        .warn_data   = ctx,
    };

    uninit(ctx);
    if (device && ((AVHWDeviceContext *)device->data)->type == AV_HWDEVICE_TYPE_CUDA) {
#if CONFIG_CUDA
        const AVCUDADeviceContext *cuda = ((AVHWDeviceContext *)device->data)->hwctx;

        options.cuda_context = cuda->cuda_ctx;
        options.cuda_stream  = cuda->stream;
#endif
        if (!(s->device = av_buffer_ref(device)))
            return AVERROR(ENOMEM);
    }
    if ((is_cuda && !pool) || (ctx->outputs[0]->format == AV_PIX_FMT_CUDA && !s->device)) {
        av_log(ctx, AV_LOG_ERROR, "CUDA frames need a device: give -hwaccel cuda or -init_hw_device cuda\n");
        return AVERROR(EINVAL);
    }
    return check(ctx, cuframe_new(s->chain, &options, &s->converter));
}

/* Negotiation. */

static int add_once(AVFilterFormats **list, int value)
{
    for (unsigned i = 0; *list && i < (*list)->nb_formats; i++)
        if ((*list)->formats[i] == value)
            return 0;
    return ff_add_format(list, value);
}

/* Lists the formats that the chain takes, or those that it gives. Returns 1 if it changes any. */
static int list_formats(const AVFilterContext *ctx, AVFilterFormats **list, int is_output)
{
    const CuframeContext *s        = ctx->priv;
    const AVPixFmtDescriptor *desc = NULL;
    int changes_format = 0, ret;

    while ((desc = av_pix_fmt_desc_next(desc))) {
        const enum AVPixelFormat format = av_pix_fmt_desc_get_id(desc);
        const int is_yuvj               = !strncmp(desc->name, "yuvj", 4);
        cuframe_frame source = describe_format(format), made = source;
        enum AVPixelFormat given;

        /* A yuvj format cannot be given another range, so FFmpeg is left to rename it first. */
        if ((is_yuvj && s->chain_tags.range) || cuframe_describe(s->converter, &source, &made, NULL) != CUFRAME_OK)
            continue;
        if ((given = av_get_pix_fmt(made.format)) == AV_PIX_FMT_NONE) {
            av_log((void *)ctx, AV_LOG_ERROR, "The chain ends in %s, a format that FFmpeg lacks\n", made.format);
            return AVERROR(EINVAL);
        }
        changes_format |= given != format && !is_yuvj;
        if (list && (ret = add_once(list, is_output ? given : format)) < 0)
            return ret;
    }
    if (list && CONFIG_CUDA && (ret = ff_add_format(list, AV_PIX_FMT_CUDA)) < 0)
        return ret;
    return changes_format;
}

/* Both links share the properties that the chain keeps. Those that it sets constrain only the output. */
static int query_formats(const AVFilterContext *ctx, AVFilterFormatsConfig **in, AVFilterFormatsConfig **out)
{
    const CuframeContext *s = ctx->priv;
    AVFilterFormats *taken = NULL, *given = NULL;
    int changes_format, ret;

    if ((ret = changes_format = list_formats(ctx, NULL, 0)) < 0 ||
        (ret = list_formats(ctx, &taken, 0)) < 0 ||
        (ret = ff_formats_ref(taken, &in[0]->formats)) < 0 ||
        (changes_format && (ret = list_formats(ctx, &given, 1)) < 0) ||
        (ret = ff_formats_ref(changes_format ? given : taken, &out[0]->formats)) < 0)
        return ret;
    if (s->chain_tags.range &&
        ((ret = ff_formats_ref(ff_all_color_ranges(), &in[0]->color_ranges)) < 0 ||
         (ret = ff_formats_ref(ff_make_formats_list_singleton(s->chain_tags.range), &out[0]->color_ranges)) < 0))
        return ret;
    if (s->chain_tags.matrix != AVCOL_SPC_UNSPECIFIED && s->chain_tags.matrix != AVCOL_SPC_RGB &&
        ((ret = ff_formats_ref(ff_all_color_spaces(), &in[0]->color_spaces)) < 0 ||
         (ret = ff_formats_ref(ff_make_formats_list_singleton(s->chain_tags.matrix), &out[0]->color_spaces)) < 0))
        return ret;
    return 0;
}

static int make_pool(AVFilterContext *ctx, const cuframe_frame *made, uint32_t changes)
{
    const CuframeContext *s = ctx->priv;
    AVBufferRef *given      = ff_filter_link(ctx->inputs[0])->hw_frames_ctx;
    AVBufferRef **reference = &ff_filter_link(ctx->outputs[0])->hw_frames_ctx;
    AVHWFramesContext *pool;

    av_buffer_unref(reference);
    /* A frame can only be passed through if both links have one pool. In FFmpeg 7.1, the chroma
     * planes of a yuv420p pool of odd height overlap, so such a pool is never written to. */
    if (s->passthrough && !changes && ctx->inputs[0]->format == AV_PIX_FMT_CUDA && pool_at(given)->height % 2 == 0)
        return av_buffer_replace(reference, given);

    if (!(*reference = av_hwframe_ctx_alloc(s->device)))
        return AVERROR(ENOMEM);
    pool            = pool_at(*reference);
    pool->format    = AV_PIX_FMT_CUDA;
    pool->sw_format = av_get_pix_fmt(made->format);
    pool->width     = FFALIGN(made->width, 2);
    pool->height    = FFALIGN(made->height, 2);
    return av_hwframe_ctx_init(*reference);
}

static int config_output(AVFilterLink *link)
{
    AVFilterContext *ctx = link->src;
    CuframeContext *s    = ctx->priv;
    cuframe_frame source, made;
    uint32_t changes;
    int ret;

    if ((ret = open_converter(ctx)) < 0)
        return ret;
    source = made = describe_link(ctx->inputs[0]);
    if ((ret = check(ctx, cuframe_describe(s->converter, &source, &made, &changes))) < 0)
        return ret;

    link->w                   = made.width;
    link->h                   = made.height;
    link->sample_aspect_ratio = sample_aspect_of(&made);
#if IS_FFMPEG_9
    drop_side_data(&link->side_data, &link->nb_side_data, changes);
#endif
    av_log(ctx, AV_LOG_VERBOSE, "%dx%d %s in %s memory -> %dx%d %s in %s memory\n",
           ctx->inputs[0]->w, ctx->inputs[0]->h, source.format,
           ctx->inputs[0]->format == AV_PIX_FMT_CUDA ? "CUDA" : "host",
           link->w, link->h, made.format, link->format == AV_PIX_FMT_CUDA ? "CUDA" : "host");
    if ((link->format == AV_PIX_FMT_CUDA && (ret = make_pool(ctx, &made, changes)) < 0) ||
        (ret = av_buffer_replace(&s->input_pool, ff_filter_link(ctx->inputs[0])->hw_frames_ctx)) < 0)
        return ret;
    return av_buffer_replace(&s->output_pool, ff_filter_link(link)->hw_frames_ctx);
}

/* Frames. */

static int describe_output(AVFilterContext *ctx, const cuframe_frame *source, cuframe_frame *made, uint32_t *changes)
{
    CuframeContext *s = ctx->priv;

    /* Only a frame tells of its crop, its fields and most of its tags. From the first one on, the
     * converter keeps to what the link has promised, whatever comes. */
    if (!s->is_output_fixed) {
        const cuframe_frame promised = describe_link(ctx->outputs[0]);
        const int ret = check(ctx, cuframe_fix_output(s->converter, source, &promised));

        if (ret < 0)
            return ret;
        s->is_output_fixed = 1;
    }
    return check(ctx, cuframe_describe(s->converter, source, made, changes));
}

/* Whether the frame is Dolby Vision whose base layer is in Dolby's own colour space: profile 5, 10.0
 * or 20. A filter never sees the container's record of the profile, so this reads the frame's RPU,
 * by the rule that libavcodec has for streams that lack the record. */
static int needs_dolby_vision(const AVFrame *frame)
{
    const AVFrameSideData *data = av_frame_get_side_data(frame, AV_FRAME_DATA_DOVI_METADATA);
    const AVDOVIRpuDataHeader *header;

    if (!data)
        return 0;
    header = av_dovi_get_header((const AVDOVIMetadata *)data->data);
    return header->vdr_rpu_profile == 0 && header->bl_video_full_range_flag;
}

/* Whether the output link could carry this frame as it is. */
static int suits_output(const AVFilterContext *ctx, const AVFrame *frame)
{
    const CuframeContext *s = ctx->priv;

    if (frame->format != ctx->outputs[0]->format)
        return 0;
    if (frame->format != AV_PIX_FMT_CUDA)
        return 1;
    /* A caller may configure the link with the decoder's pool, which NVDEC's frames do not come from. */
    return s->input_pool && s->input_pool->data == s->output_pool->data &&
           pool_at(frame->hw_frames_ctx)->sw_format == pool_at(s->output_pool)->sw_format;
}

/* Replaces a frame with the filtered one. On a GPU the work is only queued. The source may go at
 * once all the same, since FFmpeg reuses its memory on the same stream. */
static int replace_frame(AVFilterContext *ctx, AVFrame **frame, const cuframe_frame *source)
{
    const CuframeContext *s = ctx->priv;
    AVFilterLink *link      = ctx->outputs[0];
    AVFrame *out            = ff_get_video_buffer(link, link->w, link->h);
    cuframe_frame output;
    int ret;

    if (!out)
        return AVERROR(ENOMEM);
    /* A CUDA frame comes with its pool's size, which may be larger. */
    out->width  = link->w;
    out->height = link->h;
    output      = describe_frame(out);
    if ((ret = check(ctx, cuframe_run(s->converter, source, &output))) >= 0)
        ret = av_frame_copy_props(out, *frame);
    av_frame_free(frame);
    *frame = out;
    return ret;
}

static int filter_frame(AVFilterLink *inlink, AVFrame *frame)
{
    AVFilterContext *ctx       = inlink->dst;
    const CuframeContext *s    = ctx->priv;
    const cuframe_frame source = describe_frame(frame);
    cuframe_frame made         = { .struct_size = sizeof(made) };
    uint32_t changes;
    int ret;

    if (frame->format == AV_PIX_FMT_CUDA &&
        (!s->device || !frame->hw_frames_ctx || pool_at(frame->hw_frames_ctx)->device_ref->data != s->device->data)) {
        av_log(ctx, AV_LOG_ERROR, "The frame is on another CUDA device than the filter was set up for\n");
        ret = AVERROR(EINVAL);
    } else if (needs_dolby_vision(frame)) {
        av_log(ctx, AV_LOG_ERROR, "The video is Dolby Vision with no HDR10, HLG or SDR base layer, so its colours "
                                  "would come out purple and green: put the libplacebo filter before this one\n");
        ret = AVERROR(ENOSYS);
    } else {
        ret = describe_output(ctx, &source, &made, &changes);
    }
    if (ret >= 0 && (changes || !s->passthrough || !suits_output(ctx, frame)))
        ret = replace_frame(ctx, &frame, &source);
    if (ret < 0) {
        av_frame_free(&frame);
        return ret;
    }
    tag_frame(ctx, frame, &source, &made);
    drop_side_data(&frame->side_data, &frame->nb_side_data, changes);
    return ff_filter_frame(ctx->outputs[0], frame);
}

/* Options. */

#define FLAGS (AV_OPT_FLAG_FILTERING_PARAM | AV_OPT_FLAG_VIDEO_PARAM)
#define OPTION(name, member, kind, help, ...) \
    { name, help, offsetof(CuframeContext, member), AV_OPT_TYPE_##kind, __VA_ARGS__, .flags = FLAGS }
#define CHOICE(group, name, value, help) \
    { name, help, 0, AV_OPT_TYPE_CONST, { .i64 = value }, .flags = FLAGS, .unit = group }

#define PASSTHROUGH_OPTION \
    OPTION("passthrough", passthrough, BOOL, "pass on the frames that would only be copied", { .i64 = 1 }, 0, 1)
#define USE_FILTERS_OPTION \
    OPTION("use_filters", use_filters, INT, "antialias when shrinking", { .i64 = -1 }, -1, 1, .unit = "use_filters"), \
    CHOICE("use_filters", "auto", -1, "the same as 1")
#define BACKEND_OPTION \
    OPTION("backend", backend, INT, "where host frames are filtered", { .i64 = CUFRAME_BACKEND_AUTO }, \
           CUFRAME_BACKEND_AUTO, CUFRAME_BACKEND_CUDA, .unit = "backend"), \
    CHOICE("backend", "auto", CUFRAME_BACKEND_AUTO, "on a GPU if there is one"), \
    CHOICE("backend", "cpu",  CUFRAME_BACKEND_CPU,  "on the CPU"), \
    CHOICE("backend", "cuda", CUFRAME_BACKEND_CUDA, "on a GPU, or fail")

static const AVOption cuframe_filter_options[] = {
    OPTION("chain", chain, STRING, "the filters to do in one pass", { .str = "null" }),
    PASSTHROUGH_OPTION,
    BACKEND_OPTION,
    { NULL },
};

/* Values may be given by position, so these come in the order that scale_cuda has in each version. */
static const AVOption scale_cuframe_options[] = {
    OPTION("w", width,  STRING, "the output's width, as an expression",  { .str = "iw" }),
    OPTION("h", height, STRING, "the output's height, as an expression", { .str = "ih" }),
    OPTION("interp_algo", interp_algo, INT, "the resampling curve; 0 is bicubic", { .i64 = 0 }, 0, 4, .unit = "curve"),
    CHOICE("curve", "nearest",  1, "the nearest sample"),
    CHOICE("curve", "bilinear", 2, "a triangle"),
    CHOICE("curve", "bicubic",  3, "a cubic, by default Catmull-Rom"),
    CHOICE("curve", "lanczos",  4, "a windowed sinc, by default of radius 3"),
    OPTION("format", format, PIXEL_FMT, "the output's pixel format", { .i64 = AV_PIX_FMT_NONE }, INT_MIN, INT_MAX),
    PASSTHROUGH_OPTION,
#if IS_FFMPEG_9
    USE_FILTERS_OPTION,
#endif
    OPTION("param", param, DOUBLE, "the cubic's C, or Lanczos's radius", { .dbl = 999999 }, -FLT_MAX, FLT_MAX),
    OPTION("force_original_aspect_ratio", force_original_aspect_ratio, INT, "keep the picture's proportions",
           { .i64 = 0 }, 0, 2, .unit = "fit"),
    CHOICE("fit", "disable",  0, "stretch to w and h"),
    CHOICE("fit", "decrease", 1, "fit inside w and h"),
    CHOICE("fit", "increase", 2, "cover w and h"),
    OPTION("force_divisible_by", force_divisible_by, INT, "when keeping proportions, round the sides to multiples of this",
           { .i64 = 1 }, 1, 256),
    OPTION("reset_sar", reset_sar, BOOL, "make samples square", { .i64 = 0 }, 0, 1),
#if !IS_FFMPEG_9
    USE_FILTERS_OPTION,
#endif
    BACKEND_OPTION,
    { NULL },
};

AVFILTER_DEFINE_CLASS_EXT(cuframe, "cuframe", cuframe_filter_options);
AVFILTER_DEFINE_CLASS(scale_cuframe);

static const AVFilterPad inputs[] = {
    { .name = "default", .type = AVMEDIA_TYPE_VIDEO, .filter_frame = filter_frame },
};

static const AVFilterPad outputs[] = {
    { .name = "default", .type = AVMEDIA_TYPE_VIDEO, .config_props = config_output },
};

#if IS_FFMPEG_9
#define FILTER_TYPE FFFilter
#define PUBLIC(member) .p.member
#else
#define FILTER_TYPE AVFilter
#define PUBLIC(member) .member
#endif

#define DEFINE_FILTER(filter, text, start, stop) \
    const FILTER_TYPE ff_vf_##filter = { \
        PUBLIC(name)        = #filter, \
        PUBLIC(description) = NULL_IF_CONFIG_SMALL(text), \
        PUBLIC(priv_class)  = &filter##_class, \
        PUBLIC(flags)       = AVFILTER_FLAG_HWDEVICE, \
        .priv_size          = sizeof(CuframeContext), \
        .init               = start, \
        .uninit             = stop, \
        .flags_internal     = FF_FILTER_FLAG_HWFRAME_AWARE, \
        FILTER_INPUTS(inputs), \
        FILTER_OUTPUTS(outputs), \
        FILTER_QUERY_FUNC2(query_formats), \
    }

DEFINE_FILTER(cuframe, "Crop, scale, turn, convert and tone map in one pass, with cuframe.", init, uninit);
DEFINE_FILTER(scale_cuframe, "Scale with cuframe, taking the options of scale_cuda.", init_scale, uninit_scale);
