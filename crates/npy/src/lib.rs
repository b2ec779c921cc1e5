//! NumPy's `.npy` files, as `numpy.lib.format` describes them.
//!
//! This crate is internal to warpsmith: it changes without notice. It exists because the published
//! readers parse the header with `pest`, which needs a C compiler to build.

#![forbid(unsafe_code)]

mod dtype;
mod literal;
#[cfg(test)]
mod tests;

pub use dtype::{Dtype, Kind};

use literal::Literal;
use std::io::{self, Read, Write};

const MAGIC: &[u8] = b"\x93NUMPY";
/// The data starts at a multiple of this.
const ALIGNMENT: usize = 64;
const MAX_HEADER_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    /// Whether the first index runs fastest, rather than the last.
    pub fortran_order: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Array {
    pub header: Header,
    /// Little-endian, whatever the file is.
    pub bytes: Vec<u8>,
}

impl Array {
    pub fn read(mut file: impl Read) -> io::Result<Self> {
        let header = Header::read(&mut file)?;
        let wanted = header.data_bytes().ok_or_else(|| invalid("its shape is too large"))?;
        // The vector grows with what is really there, whatever the header claims.
        let mut bytes = Vec::new();
        file.take(wanted as u64).read_to_end(&mut bytes)?;
        if bytes.len() < wanted {
            let (shape, found) = (header.shape_text(), bytes.len());
            let cause =
                format!("it is cut short: {shape} needs {wanted} bytes, and it has {found}");
            return Err(invalid(cause));
        }
        header.dtype.swap_if_big_endian(&mut bytes);
        Ok(Self { header, bytes })
    }

    pub fn write(mut self, mut file: impl Write) -> io::Result<()> {
        self.header.dtype.swap_if_big_endian(&mut self.bytes);
        file.write_all(&self.header.encode())?;
        file.write_all(&self.bytes)
    }
}

impl Header {
    /// The size of the data, unless it overflows.
    pub fn data_bytes(&self) -> Option<usize> {
        self.shape.iter().try_fold(self.dtype.bytes(), |bytes, &len| bytes.checked_mul(len))
    }

    /// Whether the last index runs fastest. With one long axis at most, it does in either order.
    pub fn lies_in_c_order(&self) -> bool {
        let long_axes = self.shape.iter().filter(|&&len| len > 1).count();
        !self.fortran_order || long_axes < 2 || self.shape.contains(&0)
    }

    /// The shape as Python writes it.
    pub fn shape_text(&self) -> String {
        Literal::Tuple(self.shape.iter().copied().map(Literal::Number).collect()).to_string()
    }

    fn read(file: &mut impl Read) -> io::Result<Self> {
        let mut next = |count: usize| {
            let mut bytes = Vec::new();
            file.take(count as u64).read_to_end(&mut bytes).map(|_| bytes)
        };
        let start = next(MAGIC.len() + 2)?;
        let length_bytes = match start.strip_prefix(MAGIC) {
            Some([1, _]) => 2,
            Some([2 | 3, _]) => 4,
            Some([major, _]) => return Err(invalid(format!("its version, {major}, is unknown"))),
            _ if start.starts_with(b"PK") => {
                return Err(invalid("it is a .npz archive; save one array with `numpy.save`"));
            }
            _ => return Err(invalid("it is not a .npy file")),
        };
        let len = next(length_bytes)?.iter().rfold(0, |len, &byte| len << 8 | usize::from(byte));
        let text = next(len.min(MAX_HEADER_BYTES))?;
        if text.len() < len {
            return Err(invalid("its header is cut short or too long"));
        }
        // Versions before 3 are Latin-1.
        let text = match start[MAGIC.len()] {
            3 => String::from_utf8_lossy(&text).into_owned(),
            _ => text.into_iter().map(char::from).collect(),
        };
        let damaged = || invalid("its header is damaged");
        let fields = Literal::parse(&text).ok_or_else(damaged)?;
        let shape = fields.get("shape").and_then(Literal::as_shape);
        match (fields.get("descr"), fields.get("fortran_order"), shape) {
            (Some(descr), Some(&Literal::Bool(fortran_order)), Some(shape)) => {
                Ok(Self { dtype: Dtype::described(descr)?, shape, fortran_order })
            }
            _ => Err(damaged()),
        }
    }

    fn encode(&self) -> Vec<u8> {
        let (order, shape) = (Literal::Bool(self.fortran_order), self.shape_text());
        let descr = self.dtype.descr();
        let text = format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}, }}");
        let is_plain = text.is_ascii() && text.len() + ALIGNMENT < usize::from(u16::MAX);
        let (version, length_bytes) = if is_plain { (1, 2) } else { (3, 4) };
        let prefix = MAGIC.len() + 2 + length_bytes;
        let end = (prefix + text.len() + 1).next_multiple_of(ALIGNMENT);
        let length = (end - prefix).to_le_bytes();
        let mut bytes = [MAGIC, &[version, 0], &length[..length_bytes], text.as_bytes()].concat();
        bytes.resize(end - 1, b' ');
        bytes.push(b'\n');
        bytes
    }
}

fn invalid(cause: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.into())
}
