//! Reading one file as text, however it was saved, within a size limit.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use crate::model::error::{Diagnostic, Diagnostics, Source, Span, nearest};
use crate::planner::document::{Node, parse_json, parse_toml, parse_yaml};

const MAX_MEBIBYTES: u64 = 4;

/// Reads a TOML, YAML or JSON file, by its extension.
pub fn read_tree(path: &Path, named_at: Option<&Span>, diagnostics: &mut Diagnostics) -> Option<Node> {
    let parse = match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "toml" => parse_toml,
        "yaml" | "yml" => parse_yaml,
        "json" => parse_json,
        _ => {
            let error = Diagnostic::error(format!("cannot tell the format of `{}`", path.display()));
            diagnostics.push(error.at(named_at).hint("its name must end in .toml, .yaml, .yml or .json"));
            return None;
        }
    };
    let source = diagnostics.keep(read_source(path, named_at))?;
    parse(&source, diagnostics)
}

/// `named_at` is the place in another file that names this one.
pub fn read_source(path: &Path, named_at: Option<&Span>) -> Result<Arc<Source>, Diagnostic> {
    let name = path.display().to_string();
    let refuse = |why: String| Diagnostic::error(format!("cannot read `{name}`: {why}")).at(named_at);
    let failed = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => refuse("there is no such file".to_owned()).hint(missing_hint(path, named_at)),
        _ => refuse(error.to_string()).hint("check the path and its permissions"),
    };
    let metadata = path.metadata().map_err(failed)?;
    // The user may pipe a sweep in, but a stranger's file must not make us wait on a pipe or a device.
    if metadata.is_dir() || (named_at.is_some() && !metadata.is_file()) {
        return Err(refuse("it is not a regular file".to_owned()).hint("name a file"));
    }
    let (limit, mut bytes) = (MAX_MEBIBYTES << 20, Vec::new());
    File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes)).map_err(failed)?;
    if bytes.len() as u64 > limit {
        let error = refuse(format!("it is larger than {MAX_MEBIBYTES} MiB"));
        return Err(error.hint("keep data in a file that the program reads, and pass its path"));
    }
    let (text, sound) = decode(&bytes);
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let text = if text.contains('\n') { text } else { text.replace('\r', "\n") };
    let source = Source::new(name, text, path.parent().unwrap_or(path).to_owned());
    let unreadable = |c| c == '\0' || (!sound && c == char::REPLACEMENT_CHARACTER);
    match source.text.find(unreadable) {
        None => Ok(source),
        Some(at) => Err(Diagnostic::error("this is not UTF-8 text")
            .at(&Span::new(&source, at..at + 1))
            .hint("save the file with the UTF-8 encoding")),
    }
}

/// The text, and whether all bytes could be decoded. Windows shells redirect to UTF-16.
fn decode(bytes: &[u8]) -> (String, bool) {
    let unit: fn([u8; 2]) -> u16 = match bytes {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return (String::from_utf8_lossy(bytes).into_owned(), str::from_utf8(bytes).is_ok()),
    };
    let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
    (String::from_utf16_lossy(&units), String::from_utf16(&units).is_ok())
}

fn missing_hint(path: &Path, named_at: Option<&Span>) -> String {
    let folder = Path::new(".").join(path.parent().unwrap_or(path));
    let entries = folder.read_dir().into_iter().flatten().flatten().take(1000);
    let mut names: Vec<String> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    match nearest(&path.file_name().unwrap_or_default().to_string_lossy(), names.iter().map(String::as_str)) {
        Some(name) => format!("did you mean `{}`?", path.with_file_name(name).display()),
        None if named_at.is_some() => "a path is relative to the file that names it".to_owned(),
        None => "check the path; `sweep init` writes a new sweep file".to_owned(),
    }
}
