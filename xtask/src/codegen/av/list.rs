//! The part of FFmpeg that av-sys binds. A name need not be in every major version.

/// What bindgen reads. The CUDA header is not needed for two handles, and bindgen cannot work out
/// the last macros by itself.
pub const HEADER: &str = "
#define CUDA_VERSION 12000
typedef void *CUcontext, *CUstream;
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/hwcontext.h>
#include <libavutil/hwcontext_cuda.h>
#include <libavutil/mastering_display_metadata.h>
#include <libavutil/pixdesc.h>
#include <libavutil/opt.h>
#include <libavutil/timecode.h>
#include <libswresample/swresample.h>
#include <libswscale/swscale.h>
static const int VALUE_OF_AVERROR_EOF = AVERROR_EOF;
static const int VALUE_OF_AVERROR_EXTERNAL = AVERROR_EXTERNAL;
static const int VALUE_OF_AVERROR_INVALIDDATA = AVERROR_INVALIDDATA;
";

/// Structs that are the same in every major version, and so can be Rust structs.
pub const PLAIN_STRUCTS: &str =
    "AVRational AVMasteringDisplayMetadata AVContentLightMetadata AVTimecode";

/// The other structs, each with the fields that are needed.
pub const STRUCTS: &[(&str, &str)] = &[
    ("AVBufferRef", "data"),
    ("AVCUDADeviceContext", "cuda_ctx stream"),
    ("AVChapter", "id time_base start end metadata"),
    ("AVChannelLayout", "order nb_channels"),
    (
        "AVCodec",
        "name type_ id pix_fmts sample_fmts supported_samplerates",
    ),
    (
        "AVCodecContext",
        "opaque flags time_base pkt_timebase framerate width height pix_fmt sw_pix_fmt \
         sample_aspect_ratio color_range colorspace color_primaries color_trc \
         chroma_sample_location field_order thread_count hw_device_ctx hw_frames_ctx extra_hw_frames \
         flags2 has_b_frames max_b_frames decoded_side_data nb_decoded_side_data sample_rate \
         sample_fmt ch_layout frame_size subtitle_header subtitle_header_size skip_frame",
    ),
    ("AVCodecDescriptor", "props"),
    ("AVCodecHWConfig", "methods device_type"),
    (
        "AVCodecParameters",
        "codec_type codec_id codec_tag height extradata extradata_size coded_side_data nb_coded_side_data \
         width format bit_rate color_range color_space color_primaries color_trc chroma_location \
         sample_rate ch_layout initial_padding video_delay field_order sample_aspect_ratio",
    ),
    ("AVDictionary", ""),
    ("AVDictionaryEntry", "key value"),
    (
        "AVFormatContext",
        "iformat pb nb_streams streams start_time duration nb_chapters chapters metadata \
         nb_programs programs interrupt_callback opaque io_open io_close2",
    ),
    (
        "AVFrame",
        "data linesize width height format pts best_effort_timestamp duration pkt_duration flags \
         interlaced_frame top_field_first decode_error_flags sample_aspect_ratio color_range \
         colorspace color_primaries color_trc chroma_location crop_left crop_top crop_right \
         crop_bottom hw_frames_ctx pict_type extended_data nb_samples sample_rate ch_layout",
    ),
    ("AVFrameSideData", "data size"),
    ("AVHWDeviceContext", "hwctx free user_opaque"),
    ("AVHWFramesContext", "format sw_format width height"),
    ("AVIOContext", "buffer seekable eof_reached error pos"),
    ("AVIOInterruptCB", "callback opaque"),
    ("AVIndexEntry", "pos timestamp"),
    ("AVInputFormat", "name flags"),
    (
        "AVPacket",
        "pts dts duration data size stream_index flags pos side_data side_data_elems",
    ),
    ("AVPacketSideData", "data size type_"),
    ("AVProgram", "stream_index nb_stream_indexes"),
    (
        "AVStream",
        "index codecpar time_base duration disposition discard sample_aspect_ratio metadata \
         avg_frame_rate attached_pic start_time nb_frames",
    ),
    (
        "AVSubtitle",
        "start_display_time end_display_time num_rects rects pts",
    ),
    ("AVSubtitleRect", "type_ ass"),
    ("SwrContext", ""),
    ("SwsContext", ""),
];

pub const CONSTANTS: &str = "
    AVERROR_EOF AVERROR_EXTERNAL AVERROR_INVALIDDATA AV_LOG_ERROR AV_TIME_BASE AV_DICT_IGNORE_SUFFIX
    AVMEDIA_TYPE_VIDEO AVMEDIA_TYPE_AUDIO AVMEDIA_TYPE_SUBTITLE AVMEDIA_TYPE_ATTACHMENT
    AVCOL_RANGE_MPEG AVCOL_RANGE_JPEG AV_FIELD_PROGRESSIVE AV_FIELD_TB AV_FIELD_BT
    AV_FRAME_FLAG_CORRUPT AV_FRAME_FLAG_INTERLACED AV_FRAME_FLAG_TOP_FIELD_FIRST
    AV_FRAME_DATA_DISPLAYMATRIX AV_FRAME_DATA_MASTERING_DISPLAY_METADATA AV_FRAME_DATA_CONTENT_LIGHT_LEVEL
    AV_FRAME_DATA_ICC_PROFILE
    AV_PKT_DATA_DISPLAYMATRIX AV_PKT_DATA_MASTERING_DISPLAY_METADATA AV_PKT_DATA_CONTENT_LIGHT_LEVEL
    AV_PKT_DATA_DOVI_CONF
    AV_PKT_DATA_FRAME_CROPPING AV_PKT_FLAG_KEY AV_PKT_FLAG_CORRUPT AV_INPUT_BUFFER_PADDING_SIZE
    AV_CODEC_FLAG_UNALIGNED AV_CODEC_FLAG_GLOBAL_HEADER AV_CODEC_FLAG_INTERLACED_DCT
    AV_CODEC_FLAG_INTERLACED_ME AV_CODEC_CONFIG_PIX_FORMAT AV_CODEC_HW_CONFIG_METHOD_HW_DEVICE_CTX
    AV_HWDEVICE_TYPE_CUDA AV_DISPOSITION_ATTACHED_PIC AV_DISPOSITION_DEFAULT AVDISCARD_DEFAULT AVDISCARD_ALL
    AVFMT_TS_DISCONT AVIO_FLAG_READ AVSEEK_SIZE AVSEEK_FORCE AVSEEK_FLAG_BYTE
    AVSEEK_FLAG_BACKWARD AVSEEK_FLAG_ANY AV_LOG_WARNING AVMEDIA_TYPE_DATA AV_PKT_FLAG_DISCARD
    AV_PKT_DATA_NEW_EXTRADATA AV_PKT_DATA_STEREO3D AV_PKT_DATA_SPHERICAL
    AV_FRAME_DATA_A53_CC AV_FRAME_DATA_DYNAMIC_HDR_PLUS AV_FRAME_DATA_STEREO3D AV_PICTURE_TYPE_NONE AV_PICTURE_TYPE_I
    AV_CODEC_FLAG2_SKIP_MANUAL AV_CODEC_PROP_TEXT_SUB SUBTITLE_ASS
    AV_CODEC_CONFIG_SAMPLE_FORMAT AV_CODEC_CONFIG_SAMPLE_RATE AV_CHANNEL_ORDER_UNSPEC
    AVDISCARD_NONREF AV_CODEC_FLAG2_SHOW_ALL AV_CODEC_PROP_INTRA_ONLY AVINDEX_KEYFRAME AVINDEX_DISCARD_FRAME
    SWS_BICUBIC SWS_ACCURATE_RND";

pub const FUNCTIONS: &str = "
    avutil_version avcodec_version avformat_version swscale_version av_version_info av_strerror
    av_log_set_callback av_log_default_callback av_log_format_line2
    av_malloc av_mallocz av_free av_dynarray_add_nofree av_buffer_ref av_buffer_unref
    av_dict_get av_dict_set av_dict_free av_get_media_type_string
    av_get_pix_fmt av_get_pix_fmt_name avcodec_find_best_pix_fmt_of_list
    av_frame_alloc av_frame_free av_frame_get_buffer av_frame_is_writable av_frame_copy_props
    av_frame_get_side_data av_frame_new_side_data
    av_hwdevice_ctx_alloc av_hwdevice_ctx_init av_hwframe_ctx_alloc av_hwframe_ctx_init
    av_hwframe_get_buffer av_hwframe_transfer_data
    av_packet_alloc av_packet_clone av_packet_free av_packet_side_data_get av_packet_side_data_new
    avcodec_find_decoder avcodec_find_decoder_by_name avcodec_find_encoder_by_name
    avcodec_get_name avcodec_get_class avcodec_get_hw_config avcodec_get_supported_config
    avcodec_alloc_context3 avcodec_open2 avcodec_flush_buffers avcodec_free_context
    avcodec_parameters_copy avcodec_parameters_from_context avcodec_parameters_to_context
    avcodec_send_packet avcodec_receive_frame avcodec_send_frame avcodec_receive_packet
    avio_alloc_context avio_context_free avio_size avio_seek avio_open2 avio_read_partial avio_closep
    avformat_alloc_context avformat_open_input avformat_find_stream_info avformat_close_input
    av_read_frame avformat_seek_file avformat_index_get_entries_count avformat_index_get_entry
    av_guess_frame_rate av_guess_sample_aspect_ratio av_stream_get_side_data av_stream_new_side_data
    avformat_alloc_output_context2 avformat_new_stream avformat_write_header
    av_interleaved_write_frame av_write_trailer avformat_free_context
    av_write_frame avformat_index_get_entry_from_timestamp avcodec_descriptor_get
    av_new_packet av_packet_new_side_data av_frame_remove_side_data av_frame_side_data_new
    avcodec_decode_subtitle2 avcodec_encode_subtitle avsubtitle_free
    av_timecode_init_from_string av_timecode_make_string av_opt_set
    av_get_bytes_per_sample av_sample_fmt_is_planar
    av_channel_layout_copy av_channel_layout_default av_channel_layout_from_mask av_channel_layout_subset
    swresample_version swr_alloc swr_close swr_free swr_convert_frame
    sws_getCachedContext sws_scale sws_freeContext";
