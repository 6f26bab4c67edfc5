//! FFmpeg's codecs and their contexts, for video, audio and subtitles alike.

use std::ffi::c_int;
use std::ptr;

use av_sys::{
    AV_CODEC_CONFIG_PIX_FORMAT, AV_CODEC_CONFIG_SAMPLE_FORMAT, AV_CODEC_CONFIG_SAMPLE_RATE,
    AVCodec, AVCodecContext, AVERROR_EOF, AVFrame, AVStream, ByMajor, OptionalField,
};
use cuda_filters::Ratio;

use crate::device::new_frame;
use crate::library::{av, major};
use crate::raw::{Borrowed, Dictionary, Fields, Owned, c_string, text};
use crate::tags::NO_FORMAT;
use crate::time::ratio;
use crate::{Error, Packet, Result, log};

pub(crate) type Codec = Borrowed<'static, AVCodec>;
pub(crate) type Context = Owned<AVCodecContext>;

impl Codec {
    /// The encoder of that name and `AVMEDIA_TYPE`, if this build has it.
    pub fn encoder(name: &str, kind: c_int) -> Option<Self> {
        let name = c_string(name).ok()?;
        // SAFETY: the name is a C string, and a codec is a constant.
        let codec = unsafe { Self::new((av().avcodec_find_encoder_by_name)(name.as_ptr())) };
        codec.filter(|codec| codec.get(AVCodec::type_) == kind)
    }

    pub fn decoder(name: &str) -> Option<Self> {
        let name = c_string(name).ok()?;
        // SAFETY: the name is a C string, and a codec is a constant.
        unsafe { Self::new((av().avcodec_find_decoder_by_name)(name.as_ptr())) }
    }

    /// FFmpeg's usual decoder for a stream.
    pub fn decoder_of(stream: Borrowed<'_, AVStream>) -> Result<Self> {
        // SAFETY: any number gives a constant codec, or null.
        let codec = unsafe { Self::new((av().avcodec_find_decoder)(stream.codec())) };
        codec.ok_or_else(|| {
            let action = format!("decode {}", stream.codec_name());
            Error::ffmpeg(action, "this build has no decoder for it")
        })
    }

    /// Its own name, such as `libx264`.
    pub fn name(self) -> String {
        // SAFETY: a codec's name is a constant C string.
        unsafe { text(self.get(AVCodec::name)) }
    }

    /// The name of the standard that it implements, such as `h264`.
    pub fn standard(self) -> String {
        // SAFETY: any number gives a constant C string.
        unsafe { text((av().avcodec_get_name)(self.get(AVCodec::id))) }
    }

    /// Each of these lists is empty if the encoder does not say.
    pub fn pixel_formats(self) -> Vec<c_int> {
        self.supported(AVCodec::pix_fmts, AV_CODEC_CONFIG_PIX_FORMAT, NO_FORMAT)
    }

    pub fn sample_formats(self) -> Vec<c_int> {
        self.supported(
            AVCodec::sample_fmts,
            AV_CODEC_CONFIG_SAMPLE_FORMAT,
            NO_FORMAT,
        )
    }

    pub fn sample_rates(self) -> Vec<c_int> {
        self.supported(
            AVCodec::supported_samplerates,
            AV_CODEC_CONFIG_SAMPLE_RATE,
            0,
        )
    }

    /// FFmpeg has a function for such a list from 7.1 on, and a field up to 8.
    fn supported(
        self,
        field: OptionalField<AVCodec, *const c_int>,
        kind: ByMajor<Option<c_int>>,
        end_mark: c_int,
    ) -> Vec<c_int> {
        let mut list = self.try_get(field).unwrap_or(ptr::null());
        // SAFETY: either way the list is null, or a constant with its end mark.
        unsafe {
            if let Some((ask, kind)) = av().avcodec_get_supported_config.zip(kind.at(major())) {
                let place = (&raw mut list).cast();
                ask(ptr::null(), self.raw(), kind, 0, place, ptr::null_mut());
            }
            let numbers = (0..).map_while(|index| (!list.is_null()).then(|| *list.add(index)));
            numbers.take_while(|&number| number != end_mark).collect()
        }
    }

    /// A context that is not yet open.
    pub fn context(self) -> Result<Context> {
        // SAFETY: the context is new, and that function frees it.
        unsafe {
            Owned::new(
                (av().avcodec_alloc_context3)(self.raw()),
                av().avcodec_free_context,
            )
        }
    }

    /// A context that is not yet open, for decoding `stream`.
    pub fn context_for(self, stream: Borrowed<'_, AVStream>) -> Result<Context> {
        let context = self.context()?;
        // SAFETY: the context is new, and these fields are its user's to set before it is opened.
        unsafe {
            let parameters = stream.get(AVStream::codecpar).cast_const();
            let copy = || (av().avcodec_parameters_to_context)(context.raw(), parameters);
            log::call("read a stream's parameters", copy)?;
            context.set(
                AVCodecContext::pkt_timebase,
                stream.get(AVStream::time_base),
            );
        }
        Ok(context)
    }
}

/// What a decoder has to offer.
pub(crate) enum Decoded {
    Frame(Owned<AVFrame>),
    NeedsPacket,
    End,
    /// FFmpeg's status.
    Failure(c_int),
}

impl Context {
    /// Opens it for the codec that made it. Gives the names of the options that the codec lacks.
    pub fn open(&mut self, action: &str, options: &[(String, String)]) -> Result<Vec<String>> {
        let pairs = options
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()));
        let mut options = Dictionary::new(pairs)?;
        // SAFETY: the context has its codec, and FFmpeg leaves the unknown options in the dictionary.
        let open = || unsafe { (av().avcodec_open2)(self.raw(), ptr::null(), &mut options.0) };
        log::call_to_open(action, open)?;
        Ok(options.entries().into_iter().map(|(key, _)| key).collect())
    }

    /// What an encoder's times count.
    pub fn tick(&self) -> Ratio {
        ratio(self.get(AVCodecContext::time_base)).unwrap_or(Ratio::ONE)
    }

    /// Gives a decoder a packet, or `None` at the end. A failure is FFmpeg's status.
    pub fn send_packet(&mut self, packet: Option<&Packet>) -> Result<(), c_int> {
        let packet = packet.map_or(ptr::null_mut(), |packet| packet.raw.raw());
        // SAFETY: FFmpeg checks that this is an open decoder, and takes its own reference to the data.
        match log::catching(|| unsafe { (av().avcodec_send_packet)(self.raw(), packet) }).0 {
            0.. | AVERROR_EOF => Ok(()),
            status => Err(status),
        }
    }

    pub fn receive_frame(&mut self) -> Result<Decoded> {
        let frame = new_frame()?;
        // SAFETY: FFmpeg checks that this is an open decoder, and the frame is empty.
        let receive = || unsafe { (av().avcodec_receive_frame)(self.raw(), frame.raw()) };
        Ok(match log::catching(receive).0 {
            0.. => Decoded::Frame(frame),
            AVERROR_EOF => Decoded::End,
            status if status == -libc::EAGAIN => Decoded::NeedsPacket,
            status => Decoded::Failure(status),
        })
    }

    /// Gives an encoder a frame, or `None` at the end.
    ///
    /// # Safety
    ///
    /// The frame must have the size, format and channels that the encoder has now that it is open.
    pub unsafe fn send_frame(&mut self, frame: Option<&Owned<AVFrame>>) -> Result<()> {
        let frame = frame.map_or(ptr::null_mut(), Fields::raw);
        // SAFETY: the caller vouches for the frame.
        let send = || unsafe { (av().avcodec_send_frame)(self.raw(), frame) };
        log::call("encode a frame", send).map(drop)
    }

    /// An encoder's next packet, if one is ready.
    pub fn receive_packet(&mut self) -> Result<Option<Packet>> {
        let packet = Packet::empty(self.tick())?;
        let mut is_ready = true;
        log::call("encode a frame", || {
            // SAFETY: FFmpeg checks that this is an open encoder, and the packet is empty.
            let status = unsafe { (av().avcodec_receive_packet)(self.raw(), packet.raw.raw()) };
            is_ready = status != AVERROR_EOF && status != -libc::EAGAIN;
            if is_ready { status } else { 0 }
        })?;
        Ok(is_ready.then_some(packet))
    }
}
