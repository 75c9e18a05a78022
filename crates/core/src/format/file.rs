//! The filter file: one Bloom or cuckoo filter of any size and format, whole or in parts.
//!
//! The file is a frame around the chunks of `SCANDUMP`, so it carries every format that they do,
//! and goes to and from a server one chunk at a time. docs/filter-file.md has a worked example.
//!
//! ```text
//! start    magic (8) | file format (4) | type, "B" or "C" (1) | parts, or 0 (4) | check (8)
//! record   iterator (8) | length (4) | the chunk | check (8)
//! ```
//!
//! Each part is its chunks' records, and then an empty one with iterator 0. A check is XXH3-64 of
//! the bytes since the last check, seeded with that check, so no record can move or go missing.
//!
//! ```
//! use stackbloom_core::BloomFilter;
//! use stackbloom_core::file::FilterFile;
//!
//! let mut filter = BloomFilter::builder(0.01, 1000).build()?;
//! filter.insert("alice")?;
//! let mut bytes = Vec::new();
//! FilterFile::whole(filter).write(&mut bytes)?;
//!
//! let file = FilterFile::<BloomFilter>::read(&bytes[..])?;
//! assert!(file.part_for("alice").contains("alice"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::fmt;
use std::io::{self, Read, Write};

use xxhash_rust::xxh3::Xxh3;

use super::chunks::{Chunk, HEADER_ITERATOR};
use super::codec::Storable;
use super::error::Error as LoadError;
use super::stored::Stored;
use crate::base::{Budget, Unlimited};

/// As in PNG, the first byte is not ASCII, and a transfer that converts line ends spoils the rest.
const MAGIC: [u8; 8] = *b"\x89SBF\r\n\x1a\n";

/// The number of the frame's format. The chunks within it have numbers of their own.
const FILE_FORMAT: u32 = 1;

/// The most parts that one filter has.
pub const MAX_PARTS: usize = 1024;

/// Which of so many parts an item belongs to: zlib's CRC-32 of it, modulo their number.
#[inline]
pub fn part_of(item: &[u8], parts: usize) -> usize {
    match parts {
        1 => 0,
        _ => (crc32fast::hash(item) % parts as u32) as usize,
    }
}

/// The two types of filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilterType {
    /// A [`BloomFilter`](crate::BloomFilter).
    Bloom,
    /// A [`CuckooFilter`](crate::CuckooFilter).
    Cuckoo,
}

impl FilterType {
    fn from_letter(letter: u8) -> Option<Self> {
        match letter {
            b'B' => Some(Self::Bloom),
            b'C' => Some(Self::Cuckoo),
            _ => None,
        }
    }

    fn letter(self) -> u8 {
        match self {
            Self::Bloom => b'B',
            Self::Cuckoo => b'C',
        }
    }

    fn of<F: Storable>() -> Self {
        Self::from_letter(F::MAGIC[7]).expect("a chunk's magic ends with its type's letter")
    }
}

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Contents {
    /// The type of the filter, and so of each part.
    pub filter_type: FilterType,
    /// From 1 to [`MAX_PARTS`], or `None` for a filter that is not in parts.
    pub parts: Option<usize>,
}

impl Contents {
    /// How many runs of chunks the file has.
    pub fn filters(self) -> usize {
        self.parts.unwrap_or(1)
    }
}

/// Why a file did not load.
#[derive(Debug)]
pub enum FileError {
    /// Reading failed.
    Io(io::Error),
    /// It does not begin as a filter file does.
    NotAFilterFile,
    /// It ends too soon.
    CutShort,
    /// It holds a filter of this type, and the other was asked for.
    OtherType(FilterType),
    /// It is damaged, comes from a later release, or is too large.
    Load(LoadError),
}

impl From<io::Error> for FileError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::CutShort,
            _ => Self::Io(error),
        }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(error) => error.fmt(out),
            Self::NotAFilterFile => out.write_str("it is not a filter file"),
            Self::CutShort => out.write_str("the file is cut short"),
            Self::OtherType(found) => write!(out, "it holds a {found:?} filter"),
            Self::Load(error @ LoadError::Corrupt(_)) => {
                write!(out, "the file is damaged: {error}")
            }
            Self::Load(error) => error.fmt(out),
        }
    }
}

impl std::error::Error for FileError {}

fn require(holds: bool, fault: &'static str) -> Result<(), FileError> {
    super::error::require(holds, fault).map_err(FileError::Load)
}

fn checksum(previous: u64, pieces: &[&[u8]]) -> u64 {
    let mut hasher = Xxh3::with_seed(previous);
    pieces.iter().for_each(|piece| hasher.update(piece));
    hasher.digest()
}

/// Writes a file one chunk at a time.
pub struct ChunkWriter<W> {
    out: W,
    check: u64,
}

impl<W: Write> ChunkWriter<W> {
    /// Writes the file's start. Each part's chunks must follow, and then [`Self::end_part`].
    pub fn new(out: W, contents: Contents) -> io::Result<Self> {
        if !(1..=MAX_PARTS).contains(&contents.filters()) {
            return Err(io::Error::other("a number of parts that is out of range"));
        }
        let (letter, parts) = (
            contents.filter_type.letter(),
            contents.parts.unwrap_or(0) as u32,
        );
        let mut writer = Self { out, check: 0 };
        writer.put(&[
            &MAGIC,
            &FILE_FORMAT.to_le_bytes(),
            &[letter],
            &parts.to_le_bytes(),
        ])?;
        Ok(writer)
    }

    /// Writes one reply of `SCANDUMP`.
    pub fn write(&mut self, iterator: u64, data: &[u8]) -> io::Result<()> {
        let len = u32::try_from(data.len()).map_err(io::Error::other)?;
        self.put(&[&iterator.to_le_bytes(), &len.to_le_bytes(), data])
    }

    /// Marks the end of a part's chunks, or of a whole filter's.
    pub fn end_part(&mut self) -> io::Result<()> {
        self.write(0, &[])?;
        self.out.flush()
    }

    fn put(&mut self, pieces: &[&[u8]]) -> io::Result<()> {
        self.check = checksum(self.check, pieces);
        (pieces.iter()).try_for_each(|piece| self.out.write_all(piece))?;
        self.out.write_all(&self.check.to_le_bytes())
    }
}

/// Reads a file one chunk at a time, and gives only chunks that have passed their check.
pub struct ChunkReader<R> {
    input: R,
    contents: Contents,
    check: u64,
    parts_left: usize,
    is_within_part: bool,
    data: Vec<u8>,
}

fn take<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}

/// Reads the check that follows these pieces, and returns it if it is theirs.
fn take_check(input: &mut impl Read, previous: u64, pieces: &[&[u8]]) -> Result<u64, FileError> {
    let check = u64::from_le_bytes(take(input)?);
    require(check == checksum(previous, pieces), "a wrong checksum").map(|()| check)
}

impl<R: Read> ChunkReader<R> {
    /// Reads the file's start.
    pub fn new(mut input: R) -> Result<Self, FileError> {
        let mut magic = Vec::new();
        input.by_ref().take(8).read_to_end(&mut magic)?;
        if !MAGIC.starts_with(&magic) {
            return Err(FileError::NotAFilterFile);
        }
        let format = take(&mut input)?;
        if u32::from_le_bytes(format) != FILE_FORMAT {
            let number = u32::from_le_bytes(format).into();
            return Err(FileError::Load(LoadError::Version(number)));
        }
        let ([letter], parts) = (take(&mut input)?, take(&mut input)?);
        let check = take_check(&mut input, 0, &[&magic, &format, &[letter], &parts])?;
        let parts = u32::from_le_bytes(parts) as usize;
        require(parts <= MAX_PARTS, "too many parts")?;
        let unknown = FileError::Load(LoadError::Corrupt("an unknown type of filter"));
        let contents = Contents {
            filter_type: FilterType::from_letter(letter).ok_or(unknown)?,
            parts: (parts > 0).then_some(parts),
        };
        Ok(Self {
            input,
            contents,
            check,
            parts_left: contents.filters(),
            is_within_part: false,
            data: Vec::new(),
        })
    }

    /// What the file's start says that it holds.
    pub fn contents(&self) -> Contents {
        self.contents
    }

    /// The next chunk, or `None` once at the end of each part. A part's first chunk is its header.
    pub fn next_chunk(&mut self) -> Result<Option<Chunk<'_>>, FileError> {
        if self.parts_left == 0 {
            return Ok(None);
        }
        let (iterator, len) = (take(&mut self.input)?, take(&mut self.input)?);
        // The buffer grows as bytes arrive, so a damaged length claims no memory.
        self.data.clear();
        let mut record = self.input.by_ref().take(u32::from_le_bytes(len).into());
        record.read_to_end(&mut self.data)?;
        self.check = take_check(&mut self.input, self.check, &[&iterator, &len, &self.data])?;
        let iterator = u64::from_le_bytes(iterator);
        let is_header = iterator == HEADER_ITERATOR;
        require(is_header != self.is_within_part, "a misplaced header")?;
        self.is_within_part = iterator != 0;
        if self.is_within_part {
            let data = self.data[..].into();
            return Ok(Some(Chunk { iterator, data }));
        }
        self.parts_left -= 1;
        if self.parts_left == 0 {
            self.input.by_ref().take(1).read_to_end(&mut self.data)?;
        }
        require(self.data.is_empty(), "bytes after its end").map(|()| None)
    }

    /// Loads the file's filter into memory, if `budget` admits each of its parts. No chunk must
    /// have been read.
    pub fn load<F: Storable>(mut self, budget: &dyn Budget) -> Result<FilterFile<F>, FileError> {
        if self.contents.filter_type != FilterType::of::<F>() {
            return Err(FileError::OtherType(self.contents.filter_type));
        }
        let corrupt = |fault| FileError::Load(LoadError::Corrupt(fault));
        let mut parts = Vec::new();
        for _ in 0..self.contents.filters() {
            let header = self.next_chunk()?.ok_or(corrupt("no header"))?;
            let mut part =
                Stored::<F>::from_header(&header.data, budget).map_err(FileError::Load)?;
            while let Some(Chunk { iterator, data }) = self.next_chunk()? {
                let loaded = part.load_chunk(iterator, &data, false, budget);
                loaded.map_err(|_| corrupt("a chunk that does not fit its filter"))?;
            }
            parts.push(part.into_finished().ok_or(corrupt("too few chunks"))?);
        }
        let is_split = self.contents.parts.is_some();
        Ok(FilterFile { parts, is_split })
    }
}

/// A file's filter, in memory.
#[derive(Debug)]
pub struct FilterFile<F> {
    parts: Vec<F>,
    is_split: bool,
}

impl<F: Storable> FilterFile<F> {
    /// A filter that is not in parts.
    pub fn whole(filter: F) -> Self {
        Self {
            parts: vec![filter],
            is_split: false,
        }
    }

    /// A filter whose items are spread over these parts by [`part_of`].
    ///
    /// # Panics
    ///
    /// If there are none, or more than [`MAX_PARTS`].
    pub fn split(parts: Vec<F>) -> Self {
        assert!((1..=MAX_PARTS).contains(&parts.len()));
        Self {
            parts,
            is_split: true,
        }
    }

    /// Reads and checks a whole file.
    pub fn read(input: impl Read) -> Result<Self, FileError> {
        ChunkReader::new(input)?.load(&Unlimited)
    }

    /// Writes the file, and gives the filter back.
    pub fn write(self, out: impl Write) -> io::Result<Self> {
        let mut writer = ChunkWriter::new(out, self.contents())?;
        let mut parts = Vec::new();
        for part in self.parts {
            let (stored, mut written) = (Stored::<F>::from(part), Ok(()));
            stored.for_each_chunk(|iterator, data| {
                if written.is_ok() {
                    written = writer.write(iterator, data);
                }
            });
            written.and_then(|()| writer.end_part())?;
            parts.extend(stored.into_finished());
        }
        Ok(Self { parts, ..self })
    }

    /// The filter's type, and its number of parts.
    pub fn contents(&self) -> Contents {
        Contents {
            filter_type: FilterType::of::<F>(),
            parts: self.is_split.then_some(self.parts.len()),
        }
    }

    /// The parts in order. A filter that is not in parts counts as one.
    pub fn parts(&self) -> &[F] {
        &self.parts
    }

    /// The parts, to add to. Each item belongs in the one that [`part_of`] names.
    pub fn parts_mut(&mut self) -> &mut [F] {
        &mut self.parts
    }

    /// The part in which to look an item up: for a filter that is not in parts, the filter.
    pub fn part_for(&self, item: impl AsRef<[u8]>) -> &F {
        &self.parts[part_of(item.as_ref(), self.parts.len())]
    }
}
