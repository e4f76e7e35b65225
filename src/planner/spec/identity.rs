//! `[identity]`: who the runs are, and which parts of their home live on a volume.

use itertools::Itertools;

use super::names::AbsolutePath;
use super::read::{At, Many, Reader, Setting, schema, section};
use super::scalars::{Text, Whole};
use crate::model::error::{Diagnostic, Diagnostics};
use crate::planner::document::Node;

type Id = Whole<0, { i32::MAX as u32 }>;

section! {
    /// Who the runs are.
    pub struct IdentityTable {
        user: At<Text>,
        uid: Id,
        /// The name of its group, for a kept entrypoint. Default: as `user`.
        group: At<Text>,
        gid: Id,
        /// The ids of further groups.
        groups: Many<Id>,
        /// Default: /home/<user>.
        home: AbsolutePath,
        /// The user's own folder on a volume.
        folder: At<AbsolutePath>,
        /// Names in `home` that link into `folder`: ".bashrc", ".ssh/" for a folder, or "NAME -> ENTRY".
        links: At<Many<Link>>,
    }
}

#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub user: Option<String>,
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub groups: Vec<u32>,
    pub home: Option<String>,
    pub folder: Option<At<String>>,
    pub links: Vec<Link>,
    /// The variables that describe this identity to a container.
    pub env: Vec<(&'static str, String)>,
}

#[derive(Clone, Debug)]
pub struct Link {
    /// The link's path beneath the home.
    pub name: String,
    /// The path that it points to, beneath the folder.
    pub entry: String,
    pub is_folder: bool,
}

schema!(Link, { "type": "string" });

impl Setting for Link {
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        let written = Text::read(node, reader)?.0;
        let (name, entry) = written.split_once(" -> ").unwrap_or((&written, &written));
        let [name, entry] = [name, entry].map(|path| path.trim().trim_end_matches('/').to_owned());
        let is_inside =
            |path: &str| path.split('/').all(|part| !["", ".", ".."].contains(&part)) && !path.contains([':', '\n']);
        if !is_inside(&name) || !is_inside(&entry) {
            return Err(Diagnostic::error("a link must be a relative path, with no `..` and no colon")
                .at(&node.span)
                .hint("write \".bashrc\", \".ssh/\" for a folder, or \".cache -> cache/\""));
        }
        Ok(Self { name, entry, is_folder: written.trim().ends_with('/') })
    }
}

impl IdentityTable {
    pub fn finish(self, keeps_entrypoint: bool, diagnostics: &mut Diagnostics) -> Identity {
        if let Some(group) = self.group.as_ref().filter(|_| !keeps_entrypoint) {
            let notice = Diagnostic::notice("only the image's entrypoint is told the group's name, and it is not kept");
            diagnostics.push(notice.at(&group.key).hint("`gid` sets the group without it"));
        }
        let mut name = |name: Option<At<Text>>| name.and_then(|name| diagnostics.keep(account_name(name)));
        let (user, group) = (name(self.user), name(self.group));
        let home = self.home.map(|home| home.0).or_else(|| user.as_ref().map(|user| format!("/home/{user}")));
        if let Some(links) = self.links.as_ref().filter(|_| home.is_none() || self.folder.is_none()) {
            let error = Diagnostic::error("`links` need a `folder` to point into, and a `home` or a `user`");
            diagnostics.push(error.at(&links.key).hint("add folder = \"/scratch/homes/{{ user }}\", on a mount"));
        }
        let mut identity = Identity {
            user,
            uid: self.uid.map(|uid| uid.0),
            gid: self.gid.map(|gid| gid.0),
            groups: Many::or_none(self.groups).into_iter().map(|gid| gid.0).collect(),
            home,
            folder: self.folder.map(|folder| folder.map(|folder| folder.0.trim_end_matches('/').to_owned())),
            links: Many::or_none(self.links.map(|links| links.value)),
            env: Vec::new(),
        };
        // An id that the image's /etc/passwd lacks has no name, and Python's `getpass` then asks these.
        let own =
            [("USER", identity.user.clone()), ("LOGNAME", identity.user.clone()), ("HOME", identity.home.clone())];
        let for_entrypoint = keeps_entrypoint.then(|| identity.for_entrypoint(group)).into_iter().flatten();
        identity.env = own.into_iter().chain(for_entrypoint).filter_map(|(name, value)| Some((name, value?))).collect();
        identity
    }
}

impl Identity {
    /// Returns each link's own path and what it points to.
    pub fn link_paths(&self) -> impl Iterator<Item = (String, String, &Link)> {
        let ends = self.home.as_deref().zip(self.folder.as_deref());
        self.links.iter().filter_map(move |link| {
            ends.map(|(home, folder)| (format!("{home}/{}", link.name), format!("{folder}/{}", link.entry), link))
        })
    }

    /// Returns the variables from which images in the style of Jupyter's and EPFL's make the account themselves.
    fn for_entrypoint(&self, group: Option<String>) -> [(&'static str, Option<String>); 10] {
        let folder = self.folder.as_ref().map(|folder| folder.value.clone());
        let list = |items: Vec<String>| folder.as_ref().map(|_| items.join(":"));
        let kind = |link: &Link| match link.is_folder {
            true if link.name == "conda" => "conda",
            true => "dir",
            false => "file",
        };
        let (paths, targets, kinds) =
            self.link_paths().map(|(path, target, link)| (path, target, kind(link).to_owned())).multiunzip();
        let parent = folder.as_ref().and_then(|folder| Some(folder.rsplit_once('/')?.0.to_owned()));
        [
            ("NB_USER", self.user.clone()),
            ("NB_UID", self.uid.map(|uid| uid.to_string())),
            ("NB_GROUP", group.or(self.user.clone())),
            ("NB_GID", self.gid.map(|gid| gid.to_string())),
            ("WORKING_DIR", folder.clone()),
            ("SCRATCH_HOME", folder.clone()),
            ("SCRATCH_HOME_ROOT", parent),
            ("SYMLINK_PATHS", list(paths)),
            ("SYMLINK_TARGETS", list(targets)),
            ("SYMLINK_TYPES", list(kinds)),
        ]
    }
}

fn account_name(name: At<Text>) -> Result<String, Diagnostic> {
    let text = &name.value.0;
    if text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.@".contains(c))
    {
        return Ok(name.value.0);
    }
    Err(Diagnostic::error(format!("`{text}` is not the name of an account"))
        .at(&name.span)
        .hint("use letters, digits, _, - and ., as `id` prints them"))
}
