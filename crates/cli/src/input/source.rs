//! Opening files and standard input as streams of UTF-8.

use std::fs::{self, File};
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use indicatif::ProgressBar;

use super::InputOptions;
use super::block::BLOCK_BYTES;
use super::syntax::Syntax;

type Stream = Box<dyn Read + Send>;

/// One file, or standard input.
#[derive(Clone)]
pub struct Source {
    /// `None` for standard input.
    path: Option<PathBuf>,
    /// For a regular file, which can be read again: where to start, and how many bytes follow.
    extent: Option<(u64, u64)>,
}

/// All that a command reads.
#[derive(Clone)]
pub struct Input {
    pub(super) sources: Vec<Source>,
    pub(super) options: InputOptions,
}

impl Input {
    /// Fails on a missing file now, before the command has changed anything.
    pub fn new(options: InputOptions) -> Result<Self> {
        let source = |path: &Path| {
            Source::new(path).with_context(|| format!("can't read {}", path.display()))
        };
        let sources = match &options.files[..] {
            [] => vec![source(Path::new("-"))?],
            files => Result::from_iter(files.iter().map(|path| source(path)))?,
        };
        Ok(Self { sources, options })
    }

    /// The size on disk, if every source is a regular file.
    pub fn bytes(&self) -> Option<u64> {
        let bytes = |source: &Source| Some(source.extent?.1);
        self.sources.iter().map(bytes).sum()
    }
}

fn standard_input() -> io::Result<File> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

impl Source {
    fn new(path: &Path) -> Result<Self> {
        let path = (path != Path::new("-")).then(|| path.to_owned());
        let (metadata, start) = match &path {
            Some(path) => (fs::metadata(path)?, 0),
            None => {
                let mut file = standard_input()?;
                (file.metadata()?, file.stream_position().unwrap_or(0))
            }
        };
        ensure!(!metadata.is_dir(), "it is a folder; name the files in it");
        let extent = (metadata.is_file()).then(|| (start, metadata.len().saturating_sub(start)));
        Ok(Self { path, extent })
    }

    pub fn name(&self) -> String {
        let name = self.path.as_ref().map(|path| path.display().to_string());
        name.unwrap_or("standard input".into())
    }

    /// The decompressed and decoded bytes, and the rules for their lines.
    pub fn open(&self, options: &InputOptions, bar: &ProgressBar) -> io::Result<(Stream, Syntax)> {
        let mut file = self.path.as_ref().map_or_else(standard_input, File::open)?;
        if let Some((start, _)) = self.extent {
            file.seek(SeekFrom::Start(start))?;
        }
        let stream = decompress(Box::new(bar.wrap_read(file)))?;
        if options.exact {
            return Ok((stream, Syntax::Exact));
        }
        let (start, stream) = peek(stream)?;
        let marked = Encoding::for_bom(&start).map(|(encoding, _)| encoding);
        let Some(encoding) = marked.or(options.encoding).filter(|&named| named != UTF_8) else {
            return Ok((stream, Syntax::Utf8));
        };
        let decoder = DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding))
            .build_with_buffer(stream, vec![0; BLOCK_BYTES / 4])?;
        Ok((Box::new(decoder), Syntax::Decoded(encoding)))
    }
}

/// The first four bytes, and the stream with those bytes put back.
fn peek(mut stream: Stream) -> io::Result<(Vec<u8>, Stream)> {
    let mut start = Vec::new();
    stream.by_ref().take(4).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(stream))))
}

fn decompress(stream: Stream) -> io::Result<Stream> {
    let (start, stream) = peek(stream)?;
    match start[..] {
        [0x1f, 0x8b, 8, _] => Ok(Box::new(MultiGzDecoder::new(stream))),
        // The second is a skippable frame, with which pzstd begins.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            Ok(Box::new(zstd::Decoder::new(stream)?))
        }
        [b'P', b'K', 3, 4] => Err(io::Error::other(
            "it is a zip archive or a spreadsheet; unpack it, or save it as CSV",
        )),
        [0xfd, b'7', b'z', b'X'] => {
            Err(io::Error::other("it is compressed; pipe it through xzcat"))
        }
        _ => Ok(stream),
    }
}
