/*
 * The filters cuframe, scale_cuframe, overlay_cuframe and bwdif_cuframe, for FFmpeg 7.1 and 9.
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
#include "libavutil/eval.h"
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
#include "framesync.h"
#include "version_major.h"
#include "video.h"

#define IS_FFMPEG_9 (LIBAVFILTER_VERSION_MAJOR >= 12)

#if IS_FFMPEG_9
#define FILTER_TYPE FFFilter
#define PUBLIC(member) .p.member
#else
#define FILTER_TYPE AVFilter
#define PUBLIC(member) .member
#endif

#define FLAGS (AV_OPT_FLAG_FILTERING_PARAM | AV_OPT_FLAG_VIDEO_PARAM)
#define OPTION_OF(context, name, member, kind, help, ...) \
    { name, help, offsetof(context, member), AV_OPT_TYPE_##kind, __VA_ARGS__, .flags = FLAGS }
#define CHOICE(group, name, value, help) \
    { name, help, 0, AV_OPT_TYPE_CONST, { .i64 = value }, .flags = FLAGS, .unit = group }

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

/* Devices. */

/* Options that borrow the context and the stream of a CUDA device, if one is given. */
static cuframe_options options_for(AVFilterContext *ctx, const AVBufferRef *device)
{
    cuframe_options options = {
        .struct_size = sizeof(options),
        .warn        = log_warning,
        .warn_data   = ctx,
    };

#if CONFIG_CUDA
    if (device) {
        const AVCUDADeviceContext *cuda = ((AVHWDeviceContext *)device->data)->hwctx;

        options.cuda_context = cuda->cuda_ctx;
        options.cuda_stream  = cuda->stream;
    }
#endif
    return options;
}

static const AVBufferRef *device_of(const AVBufferRef *pool)
{
    return pool ? pool_at(pool)->device_ref : NULL;
}

static int report_no_device(AVFilterContext *ctx)
{
    av_log(ctx, AV_LOG_ERROR, "CUDA frames need a device: give -hwaccel cuda or -init_hw_device cuda\n");
    return AVERROR(EINVAL);
}

/* Keeps the pool of a link's CUDA frames, and so their device, for work that may still be queued. */
static int hold_pool(AVFilterLink *link, AVBufferRef **held)
{
    const AVBufferRef *pool = ff_filter_link(link)->hw_frames_ctx;

    if (link->format != AV_PIX_FMT_CUDA)
        return 0;
    return pool ? av_buffer_replace(held, pool) : report_no_device(link->dst);
}

/* Whether this is a CUDA frame, but not one of `device`, which may be NULL. */
static int is_on_other_device(const AVFrame *frame, const AVBufferRef *device)
{
    const AVBufferRef *own = device_of(frame->hw_frames_ctx);

    return frame->format == AV_PIX_FMT_CUDA && (!device || !own || own->data != device->data);
}

static int report_other_device(AVFilterContext *ctx)
{
    av_log(ctx, AV_LOG_ERROR, "The frame is on another CUDA device than the filter was set up for\n");
    return AVERROR(EINVAL);
}

/*
 * cuframe and scale_cuframe
 */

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
    cuframe_options options;

    uninit(ctx);
    if (device && ((AVHWDeviceContext *)device->data)->type == AV_HWDEVICE_TYPE_CUDA &&
        !(s->device = av_buffer_ref(device)))
        return AVERROR(ENOMEM);
    if ((is_cuda && !pool) || (ctx->outputs[0]->format == AV_PIX_FMT_CUDA && !s->device))
        return report_no_device(ctx);
    options         = options_for(ctx, s->device);
    options.backend = s->backend;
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

    if (is_on_other_device(frame, s->device)) {
        ret = report_other_device(ctx);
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

#define OPTION(...) OPTION_OF(CuframeContext, __VA_ARGS__)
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

/*
 * overlay_cuframe and bwdif_cuframe
 *
 * Both pass some frames on. FFmpeg therefore gives the output link the pool of the first input,
 * and each new CUDA frame comes from the pool of the frame that it is made of.
 */

/* Lists CUDA, and the host formats that libcuframe knows and that `suits`, if it is given, accepts. */
static int list_known_formats(AVFilterFormats **list, int (*suits)(const AVPixFmtDescriptor *))
{
    const AVPixFmtDescriptor *desc = NULL;
    int ret;

    while ((desc = av_pix_fmt_desc_next(desc))) {
        const enum AVPixelFormat format = av_pix_fmt_desc_get_id(desc);
        cuframe_frame frame             = describe_format(format);

        frame.width = frame.height = 16;
        if ((suits && !suits(desc)) || cuframe_pack(&frame, NULL, NULL) != CUFRAME_OK)
            continue;
        if ((ret = ff_add_format(list, format)) < 0)
            return ret;
    }
    return CONFIG_CUDA ? ff_add_format(list, AV_PIX_FMT_CUDA) : 0;
}

/* overlay_cuframe. */

enum { MAIN, OVERLAY };
enum { EVAL_INIT, EVAL_FRAME };
enum { ALPHA_AUTO = -1, ALPHA_STRAIGHT, ALPHA_PREMULTIPLIED };
enum { VAR_MAIN_W, VAR_MW, VAR_MAIN_H, VAR_MH, VAR_OVERLAY_W, VAR_OW, VAR_OVERLAY_H, VAR_OH,
       VAR_X, VAR_Y, VAR_N, VAR_T, VAR_COUNT };

static const char *const variable_names[VAR_COUNT + 1] = {
    "main_w", "W", "main_h", "H", "overlay_w", "w", "overlay_h", "h", "x", "y", "n", "t",
};

typedef struct OverlayContext {
    const AVClass *class;

    cuframe_compositor *compositor;
    /* The pool of each input that has CUDA frames. */
    AVBufferRef *pools[2];
    FFFrameSync sync;
    AVExpr *x, *y;
    double variables[VAR_COUNT];

    char *x_text, *y_text;
    int eval;
    int alpha_format;
} OverlayContext;

static void close_compositor(OverlayContext *s)
{
    /* This waits for the stream, so it comes before any frame's memory is freed. */
    cuframe_compositor_free(s->compositor);
    s->compositor = NULL;
    av_buffer_unref(&s->pools[MAIN]);
    av_buffer_unref(&s->pools[OVERLAY]);
    ff_framesync_uninit(&s->sync);
}

static av_cold int init_overlay(AVFilterContext *ctx)
{
    OverlayContext *s = ctx->priv;
    const int ret     = av_expr_parse(&s->x, s->x_text, variable_names, NULL, NULL, NULL, NULL, 0, ctx);

    return ret < 0 ? ret : av_expr_parse(&s->y, s->y_text, variable_names, NULL, NULL, NULL, NULL, 0, ctx);
}

static av_cold void uninit_overlay(AVFilterContext *ctx)
{
    OverlayContext *s = ctx->priv;

    close_compositor(s);
    av_expr_free(s->x);
    av_expr_free(s->y);
}

/* The overlay has a format and colours of its own, so FFmpeg need not convert it to the main input's. */
static int query_overlay_formats(const AVFilterContext *ctx, AVFilterFormatsConfig **in, AVFilterFormatsConfig **out)
{
    AVFilterFormats *canvases = NULL, *layers = NULL;
    int ret;

    if ((ret = list_known_formats(&canvases, NULL)) < 0 ||
        (ret = ff_formats_ref(canvases, &in[MAIN]->formats)) < 0 ||
        (ret = ff_formats_ref(canvases, &out[0]->formats)) < 0 ||
        (ret = list_known_formats(&layers, NULL)) < 0 ||
        (ret = ff_add_format(&layers, AV_PIX_FMT_PAL8)) < 0 ||
        (ret = ff_formats_ref(layers, &in[OVERLAY]->formats)) < 0 ||
#if IS_FFMPEG_9
        (ret = ff_formats_ref(ff_all_alpha_modes(), &in[OVERLAY]->alpha_modes)) < 0 ||
#endif
        (ret = ff_formats_ref(ff_all_color_ranges(), &in[OVERLAY]->color_ranges)) < 0)
        return ret;
    return ff_formats_ref(ff_all_color_spaces(), &in[OVERLAY]->color_spaces);
}

/* Works out the variables x and y, for the visible parts of these frames. */
static void place_overlay(OverlayContext *s, const cuframe_frame *canvas, const cuframe_frame *source)
{
    double *v = s->variables;

    v[VAR_MAIN_W]    = v[VAR_MW] = canvas->width - canvas->crop_left - canvas->crop_right;
    v[VAR_MAIN_H]    = v[VAR_MH] = canvas->height - canvas->crop_top - canvas->crop_bottom;
    v[VAR_OVERLAY_W] = v[VAR_OW] = source->width - source->crop_left - source->crop_right;
    v[VAR_OVERLAY_H] = v[VAR_OH] = source->height - source->crop_top - source->crop_bottom;
    /* Either expression may use the other's result. */
    v[VAR_X] = av_expr_eval(s->x, v, NULL);
    v[VAR_Y] = av_expr_eval(s->y, v, NULL);
    v[VAR_X] = av_expr_eval(s->x, v, NULL);
}

static cuframe_frame describe_overlay(const OverlayContext *s, const AVFrame *overlay)
{
    cuframe_frame source = describe_frame(overlay);
    const int has_alpha  = av_pix_fmt_desc_get(layout_of(overlay->format, overlay->hw_frames_ctx))->flags &
                           AV_PIX_FMT_FLAG_ALPHA;

    if (!has_alpha)
        return source;
    if (s->alpha_format != ALPHA_AUTO)
        source.alpha = s->alpha_format == ALPHA_STRAIGHT ? CUFRAME_ALPHA_STRAIGHT : CUFRAME_ALPHA_PREMULTIPLIED;
    /* FFmpeg converts a logo or a bitmap subtitle from RGB with BT.601's matrix, and leaves it untagged.
     * Text subtitles, which are premultiplied, are drawn for the usual matrix of a video of their size. */
    if (source.matrix == AVCOL_SPC_UNSPECIFIED && source.alpha != CUFRAME_ALPHA_PREMULTIPLIED)
        source.matrix = AVCOL_SPC_SMPTE170M;
    return source;
}

/* Two untagged videos are taken to have one matrix, as in overlay_cuda. By its size alone, an HD
 * picture that was scaled down for the corner would pass for BT.601. */
static void share_matrix(cuframe_frame *canvas, cuframe_frame *source)
{
    const int are_untagged = canvas->matrix == AVCOL_SPC_UNSPECIFIED && source->matrix == AVCOL_SPC_UNSPECIFIED;

    if (are_untagged && is_yuv(canvas) && is_yuv(source) && canvas->transfer == source->transfer)
        canvas->matrix = source->matrix = AVCOL_SPC_BT709;
}

static int download(AVFrame *copy, const AVFrame *frame)
{
    return av_hwframe_transfer_data(copy, frame, 0);
}

/* Left to itself, FFmpeg would convert a palette's colours to rgb24, and lose their alpha. */
static int expand_palette(AVFrame *copy, const AVFrame *frame)
{
    const uint32_t *palette = (const uint32_t *)frame->data[1];
    int ret;

    copy->format = AV_PIX_FMT_RGB32;
    copy->width  = frame->width;
    copy->height = frame->height;
    if ((ret = av_frame_get_buffer(copy, 0)) < 0)
        return ret;
    for (ptrdiff_t y = 0; y < frame->height; y++) {
        const uint8_t *indices = frame->data[0] + y * frame->linesize[0];
        uint32_t *pixels       = (uint32_t *)(copy->data[0] + y * copy->linesize[0]);

        for (int x = 0; x < frame->width; x++)
            pixels[x] = palette[indices[x]];
    }
    return 0;
}

/* Replaces a frame's samples with those that `fill` gives an empty frame. */
static int replace_samples(AVFrame *frame, int (*fill)(AVFrame *copy, const AVFrame *frame))
{
    AVFrame *copy = av_frame_alloc();
    int ret;

    if (!copy)
        return AVERROR(ENOMEM);
    if ((ret = fill(copy, frame)) >= 0 && (ret = av_frame_copy_props(copy, frame)) >= 0) {
        av_frame_unref(frame);
        av_frame_move_ref(frame, copy);
    }
    av_frame_free(&copy);
    return ret;
}

/* Copies a frame if another filter shares it. */
static int make_writable(AVFilterLink *link, AVFrame **frame)
{
    const int width  = (*frame)->width;
    const int height = (*frame)->height;
    const int ret    = link->format == AV_PIX_FMT_CUDA ? av_frame_make_writable(*frame)
                                                       : ff_inlink_make_frame_writable(link, frame);

    /* A CUDA frame comes with its pool's size, which may be larger. */
    if (link->format == AV_PIX_FMT_CUDA) {
        (*frame)->width  = width;
        (*frame)->height = height;
    }
    return ret;
}

static int draw_overlay(AVFilterContext *ctx, AVFrame **frame, AVFrame *overlay)
{
    OverlayContext *s         = ctx->priv;
    const AVBufferRef *device = device_of(s->pools[MAIN]);
    double *v                 = s->variables;
    cuframe_frame canvas      = describe_frame(*frame);
    cuframe_frame source;
    cuframe_layer layer = { .struct_size = sizeof(layer), .source = &source };
    int ret;

    if (is_on_other_device(*frame, device))
        return report_other_device(ctx);
    /* hwupload_cuda makes a device of its own, whose work is not ordered with the main input's. */
    if (is_on_other_device(overlay, device) && (ret = replace_samples(overlay, download)) < 0)
        return ret;
    if (overlay->format == AV_PIX_FMT_PAL8 && (ret = replace_samples(overlay, expand_palette)) < 0)
        return ret;
    source = describe_overlay(s, overlay);
    if (s->eval == EVAL_FRAME) {
        v[VAR_N] = ff_filter_link(ctx->inputs[MAIN])->frame_count_out;
        v[VAR_T] = (*frame)->pts == AV_NOPTS_VALUE ? NAN : (*frame)->pts * av_q2d(ctx->outputs[0]->time_base);
        place_overlay(s, &canvas, &source);
    }
    /* The overlay is hidden if it lies outside, or if x or y is NAN. */
    if (!(v[VAR_X] > -v[VAR_OW] && v[VAR_X] < v[VAR_MW] && v[VAR_Y] > -v[VAR_OH] && v[VAR_Y] < v[VAR_MH]))
        return 0;
    if ((ret = make_writable(ctx->inputs[MAIN], frame)) < 0)
        return ret;
    canvas  = describe_frame(*frame);
    layer.x = v[VAR_X];
    layer.y = v[VAR_Y];
    share_matrix(&canvas, &source);
    return check(ctx, cuframe_compositor_run(s->compositor, &canvas, &layer, 1));
}

static int filter_pair(FFFrameSync *sync)
{
    AVFilterContext *ctx = sync->parent;
    AVFrame *frame, *overlay;
    int ret = ff_framesync_dualinput_get(sync, &frame, &overlay);

    if (ret < 0)
        return ret;
    if (overlay && (ret = draw_overlay(ctx, &frame, overlay)) < 0) {
        av_frame_free(&frame);
        return ret;
    }
    return ff_filter_frame(ctx->outputs[0], frame);
}

static int config_overlay(AVFilterLink *link)
{
    AVFilterContext *ctx = link->src;
    OverlayContext *s    = ctx->priv;
    cuframe_frame canvas, source;
    cuframe_options options;
    int ret;

    close_compositor(s);
    if ((ret = hold_pool(ctx->inputs[MAIN], &s->pools[MAIN])) < 0 ||
        (ret = hold_pool(ctx->inputs[OVERLAY], &s->pools[OVERLAY])) < 0)
        return ret;
    options = options_for(ctx, device_of(s->pools[MAIN]));
    if ((ret = check(ctx, cuframe_compositor_new(&options, &s->compositor))) < 0)
        return ret;

    canvas = describe_link(ctx->inputs[MAIN]);
    source = describe_link(ctx->inputs[OVERLAY]);
    av_log(ctx, AV_LOG_VERBOSE, "%s in %s memory over %s in %s memory\n",
           source.format, s->pools[OVERLAY] ? "CUDA" : "host", canvas.format, s->pools[MAIN] ? "CUDA" : "host");
    s->variables[VAR_X] = s->variables[VAR_Y] = s->variables[VAR_T] = NAN;
    if (s->eval == EVAL_INIT)
        place_overlay(s, &canvas, &source);

    if ((ret = ff_framesync_init_dualinput(&s->sync, ctx)) < 0)
        return ret;
    s->sync.on_event = filter_pair;
    return ff_framesync_configure(&s->sync);
}

static int activate_overlay(AVFilterContext *ctx)
{
    OverlayContext *s = ctx->priv;

    return ff_framesync_activate(&s->sync);
}

#undef OPTION
#define OPTION(...) OPTION_OF(OverlayContext, __VA_ARGS__)

/* Values may be given by position, so some of the synchroniser's options are repeated in overlay_cuda's order. */
static const AVOption overlay_cuframe_options[] = {
    OPTION("x", x_text, STRING, "the overlay's left edge, as an expression", { .str = "0" }),
    OPTION("y", y_text, STRING, "the overlay's top edge, as an expression",  { .str = "0" }),
    OPTION("eof_action", sync.opt_eof_action, INT, "what to do when the overlay ends", { .i64 = EOF_ACTION_REPEAT },
           EOF_ACTION_REPEAT, EOF_ACTION_PASS, .unit = "eof_action"),
    CHOICE("eof_action", "repeat", EOF_ACTION_REPEAT, "keep its last frame"),
    CHOICE("eof_action", "endall", EOF_ACTION_ENDALL, "end the output"),
    CHOICE("eof_action", "pass",   EOF_ACTION_PASS,   "go on without it"),
    OPTION("eval", eval, INT, "when x and y are worked out", { .i64 = EVAL_FRAME }, EVAL_INIT, EVAL_FRAME, .unit = "eval"),
    CHOICE("eval", "init",  EVAL_INIT,  "once"),
    CHOICE("eval", "frame", EVAL_FRAME, "for each frame"),
    OPTION("shortest", sync.opt_shortest, BOOL, "end when either input ends", { .i64 = 0 }, 0, 1),
    OPTION("repeatlast", sync.opt_repeatlast, BOOL, "keep the overlay's last frame", { .i64 = 1 }, 0, 1),
    OPTION("alpha_format", alpha_format, INT, "what the overlay's alpha means", { .i64 = ALPHA_AUTO },
           ALPHA_AUTO, ALPHA_PREMULTIPLIED, .unit = "alpha"),
    CHOICE("alpha", "auto",          ALPHA_AUTO,          "straight, unless the frame is tagged otherwise"),
    CHOICE("alpha", "straight",      ALPHA_STRAIGHT,      "the colours are not multiplied by alpha"),
    CHOICE("alpha", "premultiplied", ALPHA_PREMULTIPLIED, "the colours are multiplied by alpha"),
    { NULL },
};

FRAMESYNC_DEFINE_CLASS(overlay_cuframe, OverlayContext, sync);

static const AVFilterPad overlay_inputs[] = {
    { .name = "main",    .type = AVMEDIA_TYPE_VIDEO },
    { .name = "overlay", .type = AVMEDIA_TYPE_VIDEO },
};

static const AVFilterPad overlay_outputs[] = {
    { .name = "default", .type = AVMEDIA_TYPE_VIDEO, .config_props = config_overlay },
};

const FILTER_TYPE ff_vf_overlay_cuframe = {
    PUBLIC(name)        = "overlay_cuframe",
    PUBLIC(description) = NULL_IF_CONFIG_SMALL("Overlay with cuframe, taking the options of overlay_cuda."),
    PUBLIC(priv_class)  = &overlay_cuframe_class,
    PUBLIC(flags)       = AVFILTER_FLAG_SUPPORT_TIMELINE_INTERNAL,
    .priv_size          = sizeof(OverlayContext),
    .preinit            = overlay_cuframe_framesync_preinit,
    .init               = init_overlay,
    .uninit             = uninit_overlay,
    .activate           = activate_overlay,
    FILTER_INPUTS(overlay_inputs),
    FILTER_OUTPUTS(overlay_outputs),
    FILTER_QUERY_FUNC2(query_overlay_formats),
};

/* bwdif_cuframe. */

enum { MODE_FRAME, MODE_FIELD, MODE_FRAME_NOSPATIAL, MODE_FIELD_NOSPATIAL };
enum { PARITY_AUTO = -1, PARITY_TOP_FIRST, PARITY_BOTTOM_FIRST };
enum { DEINT_ALL, DEINT_INTERLACED };

typedef struct BwdifContext {
    const AVClass *class;

    cuframe_deinterlacer *deinterlacer;
    /* The input's pool, if it has CUDA frames. */
    AVBufferRef *pool;
    /* The current frame waits here until the next one comes. */
    AVFrame *previous, *current;
    /* What the option `enable` said of the current frame. */
    int is_current_disabled;

    int mode;
    int parity;
    int deint;
} BwdifContext;

/* The outputs for each input frame. The output's time base is finer by the same factor. */
static int fields_to_send(const BwdifContext *s)
{
    return s->mode == MODE_FIELD || s->mode == MODE_FIELD_NOSPATIAL ? 2 : 1;
}

static av_cold void uninit_bwdif(AVFilterContext *ctx)
{
    BwdifContext *s = ctx->priv;

    /* This waits for the stream, so it comes before any frame's memory is freed. */
    cuframe_deinterlacer_free(s->deinterlacer);
    s->deinterlacer = NULL;
    av_frame_free(&s->previous);
    av_frame_free(&s->current);
    av_buffer_unref(&s->pool);
}

/* Floats, and RGB that packs three samples of 10 bits into a word, cannot be deinterlaced. */
static int has_integer_samples(const AVPixFmtDescriptor *desc)
{
    const int is_packed_rgb = (desc->flags & AV_PIX_FMT_FLAG_RGB) && !(desc->flags & AV_PIX_FMT_FLAG_PLANAR);

    return !(desc->flags & AV_PIX_FMT_FLAG_FLOAT) && !(is_packed_rgb && desc->comp[0].depth % 8);
}

static int query_bwdif_formats(const AVFilterContext *ctx, AVFilterFormatsConfig **in, AVFilterFormatsConfig **out)
{
    AVFilterFormats *formats = NULL;
    const int ret            = list_known_formats(&formats, has_integer_samples);

    return ret < 0 ? ret : ff_set_common_formats2(ctx, in, out, formats);
}

static int config_bwdif(AVFilterLink *link)
{
    AVFilterContext *ctx = link->src;
    AVFilterLink *input  = ctx->inputs[0];
    BwdifContext *s      = ctx->priv;
    const AVRational factor = { fields_to_send(s), 1 };
    cuframe_options options;
    int ret;

    uninit_bwdif(ctx);
    if ((ret = hold_pool(input, &s->pool)) < 0)
        return ret;
    link->time_base                  = av_div_q(input->time_base, factor);
    ff_filter_link(link)->frame_rate = av_mul_q(ff_filter_link(input)->frame_rate, factor);
    av_log(ctx, AV_LOG_VERBOSE, "%s in %s memory\n", describe_link(input).format, s->pool ? "CUDA" : "host");
    options = options_for(ctx, device_of(s->pool));
    return check(ctx, cuframe_deinterlacer_new(&options, &s->deinterlacer));
}

static int64_t output_time(AVFilterContext *ctx, int64_t pts)
{
    return pts == AV_NOPTS_VALUE ? pts : av_rescale_q(pts, ctx->inputs[0]->time_base, ctx->outputs[0]->time_base);
}

/* The time from the current frame to the next, or an estimate if there is none, in the input's time base. */
static int64_t frame_interval(const BwdifContext *s, const AVFrame *next)
{
    if (next && next->pts != AV_NOPTS_VALUE)
        return av_sat_sub64(next->pts, s->current->pts);
    if (s->current->duration <= 0 && s->previous && s->previous->pts != AV_NOPTS_VALUE)
        return av_sat_sub64(s->current->pts, s->previous->pts);
    return FFMAX(s->current->duration, 1);
}

/* Describes a neighbour of the current frame in `place`. One of another size or format is left out. */
static const cuframe_frame *describe_neighbour(const AVFrame *frame, const cuframe_frame *current, cuframe_frame *place)
{
    if (!frame)
        return NULL;
    *place = describe_frame(frame);
    if (place->width != current->width || place->height != current->height || strcmp(place->format, current->format))
        return NULL;
    return place;
}

/* A frame with the format, size and properties of `model`, but samples of its own. */
static AVFrame *new_frame_like(AVFilterLink *link, const AVFrame *model)
{
    const int is_cuda = model->format == AV_PIX_FMT_CUDA;
    AVFrame *frame    = is_cuda ? av_frame_alloc() : ff_get_video_buffer(link, model->width, model->height);

    if (!frame || (is_cuda && av_hwframe_get_buffer(model->hw_frames_ctx, frame, 0) < 0) ||
        av_frame_copy_props(frame, model) < 0) {
        av_frame_free(&frame);
        return NULL;
    }
    /* A CUDA frame comes with its pool's size, which may be larger. */
    frame->width  = model->width;
    frame->height = model->height;
    return frame;
}

static int send_field(AVFilterContext *ctx, const AVFrame *next, uint32_t field)
{
    const BwdifContext *s = ctx->priv;
    cuframe_frame current = describe_frame(s->current);
    cuframe_frame neighbours[2], output;
    AVFrame *out = new_frame_like(ctx->outputs[0], s->current);
    int ret;

    if (!out)
        return AVERROR(ENOMEM);
    if (s->parity != PARITY_AUTO)
        current.fields = s->parity == PARITY_TOP_FIRST ? CUFRAME_FIELDS_TOP_FIRST : CUFRAME_FIELDS_BOTTOM_FIRST;
    output = describe_frame(out);
    ret    = check(ctx, cuframe_deinterlacer_run(s->deinterlacer,
                                                 describe_neighbour(s->previous, &current, &neighbours[0]), &current,
                                                 describe_neighbour(next, &current, &neighbours[1]), field, &output));
    if (ret < 0) {
        av_frame_free(&out);
        return ret;
    }
    out->flags &= ~(AV_FRAME_FLAG_INTERLACED | AV_FRAME_FLAG_TOP_FIELD_FIRST);
    out->pts = output_time(ctx, out->pts);
    if (field == CUFRAME_FIELD_SECOND) {
        /* In the output's time base, the same number is half the interval. */
        if (out->pts != AV_NOPTS_VALUE)
            out->pts = av_sat_add64(out->pts, frame_interval(s, next));
        /* Captions that came with both fields would be shown twice. */
        av_frame_remove_side_data(out, AV_FRAME_DATA_A53_CC);
    }
    return ff_filter_frame(ctx->outputs[0], out);
}

/* Sends what the current frame gives. `next` is NULL at the end of the input. */
static int send_current(AVFilterContext *ctx, const AVFrame *next)
{
    const BwdifContext *s = ctx->priv;
    AVFrame *out;
    int ret;

    if (!s->current)
        return 0;
    if (s->is_current_disabled || (s->deint == DEINT_INTERLACED && !(s->current->flags & AV_FRAME_FLAG_INTERLACED))) {
        if (!(out = av_frame_clone(s->current)))
            return AVERROR(ENOMEM);
        out->pts      = output_time(ctx, out->pts);
        out->duration = output_time(ctx, out->duration);
        return ff_filter_frame(ctx->outputs[0], out);
    }
    ret = send_field(ctx, next, CUFRAME_FIELD_FIRST);
    return ret < 0 || fields_to_send(s) == 1 ? ret : send_field(ctx, next, CUFRAME_FIELD_SECOND);
}

static int activate_bwdif(AVFilterContext *ctx)
{
    AVFilterLink *input = ctx->inputs[0], *output = ctx->outputs[0];
    BwdifContext *s     = ctx->priv;
    AVFrame *next;
    int64_t end;
    int ret, status;

    FF_FILTER_FORWARD_STATUS_BACK(output, input);
    if ((ret = ff_inlink_consume_frame(input, &next)) < 0)
        return ret;
    if (next) {
        if (is_on_other_device(next, device_of(s->pool))) {
            av_frame_free(&next);
            return report_other_device(ctx);
        }
        ret = send_current(ctx, next);
        av_frame_free(&s->previous);
        s->previous            = s->current;
        s->current             = next;
        s->is_current_disabled = ctx->is_disabled;
        /* More frames may be waiting, or the output may still want one. */
        ff_filter_set_ready(ctx, 100);
        return ret;
    }
    if (ff_inlink_acknowledge_status(input, &status, &end)) {
        ret = send_current(ctx, NULL);
        ff_outlink_set_status(output, status, output_time(ctx, end));
        return ret;
    }
    FF_FILTER_FORWARD_WANTED(output, input);
    return FFERROR_NOT_READY;
}

#undef OPTION
#define OPTION(...) OPTION_OF(BwdifContext, __VA_ARGS__)

static const AVOption bwdif_cuframe_options[] = {
    OPTION("mode", mode, INT, "the output's rate", { .i64 = MODE_FRAME }, MODE_FRAME, MODE_FIELD_NOSPATIAL, .unit = "mode"),
    CHOICE("mode", "send_frame",           MODE_FRAME,           "a frame for each frame"),
    CHOICE("mode", "send_field",           MODE_FIELD,           "a frame for each field"),
    CHOICE("mode", "send_frame_nospatial", MODE_FRAME_NOSPATIAL, "the same as send_frame"),
    CHOICE("mode", "send_field_nospatial", MODE_FIELD_NOSPATIAL, "the same as send_field"),
    OPTION("parity", parity, INT, "which field is the earlier", { .i64 = PARITY_AUTO },
           PARITY_AUTO, PARITY_BOTTOM_FIRST, .unit = "parity"),
    CHOICE("parity", "tff",  PARITY_TOP_FIRST,    "the top field"),
    CHOICE("parity", "bff",  PARITY_BOTTOM_FIRST, "the bottom field"),
    CHOICE("parity", "auto", PARITY_AUTO,         "as each frame is flagged, or else the top field"),
    OPTION("deint", deint, INT, "which frames are deinterlaced", { .i64 = DEINT_ALL },
           DEINT_ALL, DEINT_INTERLACED, .unit = "deint"),
    CHOICE("deint", "all",        DEINT_ALL,        "all frames"),
    CHOICE("deint", "interlaced", DEINT_INTERLACED, "those that are flagged as interlaced"),
    { NULL },
};

AVFILTER_DEFINE_CLASS(bwdif_cuframe);

static const AVFilterPad bwdif_outputs[] = {
    { .name = "default", .type = AVMEDIA_TYPE_VIDEO, .config_props = config_bwdif },
};

const FILTER_TYPE ff_vf_bwdif_cuframe = {
    PUBLIC(name)        = "bwdif_cuframe",
    PUBLIC(description) = NULL_IF_CONFIG_SMALL("Deinterlace with cuframe, taking the options of bwdif_cuda."),
    PUBLIC(priv_class)  = &bwdif_cuframe_class,
    PUBLIC(flags)       = AVFILTER_FLAG_SUPPORT_TIMELINE_INTERNAL,
    .priv_size          = sizeof(BwdifContext),
    .uninit             = uninit_bwdif,
    .activate           = activate_bwdif,
    FILTER_INPUTS(ff_video_default_filterpad),
    FILTER_OUTPUTS(bwdif_outputs),
    FILTER_QUERY_FUNC2(query_bwdif_formats),
};
