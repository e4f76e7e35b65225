//! Finds the folder that has a launch's files of a run. A later launch of the same run moves that aside.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::sources::SourceRun;
use crate::model::error::Result;
use crate::model::run::{Header, check_launch_id};
use crate::targets::folder_reader::{FolderReader, Kind};

/// The runner writes `ID.CREATED` there, and perhaps more after another dot.
const MARK: &str = ".sweep-launch";
const LONGEST_MARK: u64 = 200;

pub struct OwnedFolder {
    pub folder: PathBuf,
    /// The launch that has written it, as `ID.CREATED`. Only a folder in `output` says so.
    pub owner: Option<String>,
}

impl OwnedFolder {
    /// Returns the id of the launch that has written it, if that is known and is not `launch`.
    pub fn other_owner(&self, launch: Option<&Header>) -> Option<&str> {
        let ((id, created), launch) = self.owner.as_deref()?.split_once('.').zip(launch)?;
        // The manifests of a dry run have 0 for their time.
        (id != launch.id || ![launch.created.to_string(), "0".to_owned()].contains(&created.to_owned())).then_some(id)
    }
}

/// Returns for each run its launch's own folder, or else the one that has its name.
pub fn owned_folders(
    reader: &mut FolderReader<'_>,
    run_dirs: &str,
    runs: &[&SourceRun<'_>],
) -> Result<Vec<OwnedFolder>> {
    let mut found = with_owners(reader, runs.iter().map(|run| run.folder.clone()).collect())?;
    let mut neighbours = None;
    for (run, own) in runs.iter().zip(&mut found).filter(|(run, own)| own.other_owner(run.launch).is_some()) {
        if neighbours.is_none() {
            neighbours = reader.list(&[run_dirs.into()], Some(1))?.pop();
        }
        let start = format!("{}.before-", run.folder.file_name().unwrap_or_default().display());
        let names = neighbours.iter().flat_map(|listing| &listing.entries).map(|entry| &entry.path);
        let earlier = names.filter(|name| name.to_string_lossy().starts_with(&start));
        let earlier = with_owners(reader, earlier.map(|name| Path::new(run_dirs).join(name)).collect())?;
        if let Some(moved) =
            earlier.into_iter().find(|one| one.owner.is_some() && one.other_owner(run.launch).is_none())
        {
            *own = moved;
        }
    }
    Ok(found)
}

fn with_owners(reader: &mut FolderReader<'_>, folders: Vec<PathBuf>) -> Result<Vec<OwnedFolder>> {
    let marks = reader.stat(&folders.iter().map(|folder| folder.join(MARK)).collect_vec())?;
    let marks = marks.into_iter().enumerate().filter_map(|(position, mark)| Some((position, mark?)));
    let (positions, marks): (Vec<_>, Vec<_>) =
        marks.filter(|(_, mark)| mark.kind == Kind::File && mark.size <= LONGEST_MARK).unzip();
    let mut texts = vec![Vec::new(); folders.len()];
    reader.read(&marks, &mut |mark, piece| {
        texts[positions[mark]].extend_from_slice(piece);
        Ok(())
    })?;
    let owner = |text: &[u8]| {
        let (id, created) = str::from_utf8(text).ok()?.trim_end().split('.').next_tuple()?;
        // The id becomes part of a folder's name.
        check_launch_id(id).ok().and(created.parse::<i64>().ok()).map(|time| format!("{id}.{time}"))
    };
    Ok(folders.into_iter().zip(texts).map(|(folder, text)| OwnedFolder { folder, owner: owner(&text) }).collect())
}
