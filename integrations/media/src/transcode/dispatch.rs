//! Sends one output what its schedule says is due, in the form that its route takes.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::sync::Arc;

use cuda_filters::pipeline::{Feeder, InputFrame};
use cuda_filters::{Backend, Converter, FieldOrder};

use super::destination::Message;
use super::schedule::{Due, Picture, Showings};
use crate::error::{Error, Result};
use crate::route::Route;
use crate::source::{Frame, FrameInfo};

/// A frame that has been read, in the forms that the outputs have asked for so far.
pub struct ReadFrame {
    as_read: Form,
    /// A picture or a video's frame, which may have a profile to apply.
    decoded: Option<Arc<Frame>>,
    in_srgb: Option<Form>,
}

struct Form {
    frame: InputFrame,
    info: FrameInfo,
}

/// The outputs' schedules keep a frame for as long as they may need it.
pub type SharedFrame = Rc<RefCell<ReadFrame>>;

impl ReadFrame {
    pub fn shared(frame: InputFrame, info: &FrameInfo, decoded: Option<Arc<Frame>>) -> SharedFrame {
        let info = info.clone();
        Rc::new(RefCell::new(Self {
            as_read: Form { frame, info },
            decoded,
            in_srgb: None,
        }))
    }

    /// Applies the frame's profile. That is done once, for all the outputs that need it.
    fn make_srgb(&mut self, feeder: &Feeder<'_, Message>) -> Result<()> {
        if self.in_srgb.is_none() {
            let decoded = self.decoded.as_ref();
            let decoded = decoded.ok_or(Error::Misuse("packed frames have no profile"))?;
            let converted = decoded.to_srgb()?;
            let info = converted.info().clone();
            let frame = feeder.borrow(Arc::new(converted));
            self.in_srgb = Some(Form { frame, info });
        }
        Ok(())
    }
}

/// One output, as the reading thread sees it.
pub struct Dispatcher {
    /// The output's number in the pipeline.
    index: usize,
    pub first_route: Arc<Route>,
    /// The latest frame that was sent, and its route.
    latest: Option<(FrameInfo, Arc<Route>)>,
    /// The latest frame that was read, and the order of its fields if it is deinterlaced.
    latest_order: Option<(FrameInfo, Option<FieldOrder>)>,
    /// For separate pictures that the output's own converter would get wrong: at most three.
    other_converters: Vec<(Arc<Route>, Arc<Converter>)>,
}

impl Dispatcher {
    pub fn new(index: usize, route: &Route) -> Self {
        Self {
            index,
            first_route: Arc::new(route.clone()),
            latest: None,
            latest_order: None,
            other_converters: Vec::new(),
        }
    }

    /// The order of the frame's fields, if the deinterlacer is to take it.
    pub fn field_order(&mut self, frame: &SharedFrame) -> Option<FieldOrder> {
        let info = &frame.borrow().as_read.info;
        match &self.latest_order {
            Some((latest, order)) if latest == info => *order,
            _ => {
                let order = self.first_route.field_order(info);
                self.latest_order = Some((info.clone(), order));
                order
            }
        }
    }

    pub fn send(&mut self, feeder: &mut Feeder<'_, Message>, due: Due<SharedFrame>) {
        match due {
            Due::Picture(picture, showings) => {
                if let Err(cause) = self.send_picture(feeder, &picture, showings) {
                    // The output fails in its own time, once it has written the frames before this one.
                    let error = cause.in_filter(showings.first.time);
                    feeder.send(self.index, Message::Failure(error));
                }
            }
            Due::Sheet(timing) => {
                let message = Message::Frame(self.first_route.clone(), Showings::once(timing));
                feeder.send_sheet(self.index, message);
            }
            Due::End(end) if self.first_route.kind().is_video() => {
                feeder.send(self.index, Message::End(end));
            }
            Due::End(_) => {}
        }
    }

    fn send_picture(
        &mut self,
        feeder: &mut Feeder<'_, Message>,
        picture: &Picture<SharedFrame>,
        showings: Showings,
    ) -> Result<()> {
        let mut current = self.form_of(&picture.frame, feeder)?;
        let message = Message::Frame(self.route_of(&current.info, feeder)?, showings);
        let Some(fields) = &picture.fields else {
            feeder.send_frame(self.index, &mut current.frame, message);
            return Ok(());
        };
        let form_of = |frame| self.form_of(frame, feeder);
        let mut previous = fields.previous.as_ref().map(form_of).transpose()?;
        let mut next = fields.next.as_ref().map(form_of).transpose()?;
        let fields = fields.with_neighbours(
            previous.as_mut().map(|form| &mut form.frame),
            next.as_mut().map(|form| &mut form.frame),
        );
        feeder.send_field(self.index, &mut current.frame, fields, message);
        Ok(())
    }

    /// The frame as it was read, or with its profile applied if this output needs that.
    fn form_of<'a>(
        &self,
        frame: &'a SharedFrame,
        feeder: &Feeder<'_, Message>,
    ) -> Result<RefMut<'a, Form>> {
        let mut frame = frame.borrow_mut();
        let applies_profile = self.first_route.applies_profile(&frame.as_read.info);
        if applies_profile {
            frame.make_srgb(feeder)?;
        }
        Ok(RefMut::map(frame, |frame| match &mut frame.in_srgb {
            Some(in_srgb) if applies_profile => in_srgb,
            _ => &mut frame.as_read,
        }))
    }

    /// The route of the next frame. The pipeline is given the converter for it.
    fn route_of(
        &mut self,
        info: &FrameInfo,
        feeder: &mut Feeder<'_, Message>,
    ) -> Result<Arc<Route>> {
        if let Some((_, route)) = self.latest.as_ref().filter(|(latest, _)| latest == info) {
            return Ok(route.clone());
        }
        let own_route = self.first_route.for_later_frame(info)?;
        let route = own_route.map_or_else(|| self.first_route.clone(), Arc::new);
        feeder.substitute(self.index, self.other_converter(&route));
        self.latest = Some((info.clone(), route.clone()));
        Ok(route)
    }

    /// The converter for a picture's own `route`, unless the output's own will do.
    fn other_converter(&mut self, route: &Arc<Route>) -> Option<Arc<Converter>> {
        if route.converts_like(&self.first_route) {
            return None;
        }
        let known = self
            .other_converters
            .iter()
            .find(|(known, _)| route.converts_like(known));
        if let Some((_, converter)) = known {
            return Some(converter.clone());
        }
        let converter = Arc::new(route.converter(Backend::InPlace).with_varied_sizes());
        self.other_converters
            .push((route.clone(), converter.clone()));
        Some(converter)
    }
}
