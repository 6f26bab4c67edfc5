//! What is left of the input. Bytes that turn out to belong to the next picture can be given back.

use std::io::{self, BufRead, Cursor, Read};

use super::gather;
use crate::error::Result;

pub struct Rest<'a> {
    given_back: Cursor<Vec<u8>>,
    bytes: Box<dyn BufRead + Send + 'a>,
    position: u64,
}

impl<'a> Rest<'a> {
    pub fn new(bytes: impl BufRead + Send + 'a) -> Self {
        Self {
            given_back: Cursor::default(),
            bytes: Box::new(bytes),
            position: 0,
        }
    }

    /// How many bytes have been read and not given back.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Makes `bytes`, which were the last to be read, the next to be read.
    pub fn give_back(&mut self, bytes: &[u8]) -> Result<()> {
        self.position -= bytes.len() as u64;
        let place = self.given_back.position();
        let waiting = self.given_back.fill_buf()?;
        // While some that were given back still wait, the last to be read lie just before them.
        if !waiting.is_empty() && place >= bytes.len() as u64 {
            self.given_back.set_position(place - bytes.len() as u64);
            return Ok(());
        }
        let mut all = Vec::new();
        gather::append(&mut all, bytes)?;
        gather::append(&mut all, waiting)?;
        self.given_back = Cursor::new(all);
        Ok(())
    }

    /// The next `count` bytes, or as many as there are. They stay to be read.
    pub fn peek(&mut self, count: usize) -> Result<Vec<u8>> {
        if let Some(bytes) = self.fill_buf()?.get(..count) {
            return Ok(bytes.to_vec());
        }
        let mut bytes = Vec::new();
        gather::exactly(self, count, &mut bytes)?;
        self.give_back(&bytes)?;
        Ok(bytes)
    }

    fn reader(&mut self) -> &mut dyn BufRead {
        if self.given_back.position() < self.given_back.get_ref().len() as u64 {
            &mut self.given_back
        } else {
            &mut self.bytes
        }
    }
}

impl Read for Rest<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

impl BufRead for Rest<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.reader().fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.reader().consume(count);
        self.position += count as u64;
    }
}
