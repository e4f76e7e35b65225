//! URLs as git writes them, taken apart just far enough to leave their credentials behind.

/// `scheme://login@host/path`, or ssh's `login@host:path`. It has no `Debug`, since the login may be a secret.
#[derive(Clone, Copy)]
pub struct Url<'a> {
    /// Empty in ssh's short form.
    scheme: &'a str,
    pub login: Option<&'a str>,
    /// With its port.
    pub host: &'a str,
    path: &'a str,
}

impl<'a> Url<'a> {
    /// `None` for a path on this machine.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("", text));
        // A password may hold a slash that nobody escaped, so what looks like a port has to be one.
        let authority = rest.split('/').next()?;
        let has_odd_port = !scheme.is_empty()
            && authority.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']') && port.parse::<u16>().is_err());
        let at = authority.rfind('@').or_else(|| rest.rfind('@').filter(|_| has_odd_port));
        let (login, rest) = at.map_or((None, rest), |at| (Some(&rest[..at]), &rest[at + 1..]));
        let (host, path) = match scheme {
            "" => rest.split_once(':').filter(|(host, _)| !host.contains('/'))?,
            _ => rest.split(['?', '#']).next().map(|rest| rest.split_once('/').unwrap_or((rest, "")))?,
        };
        (!host.is_empty()).then_some(Self { scheme, login, host, path })
    }

    pub fn is_http(&self) -> bool {
        ["http", "https"].iter().any(|scheme| self.scheme.eq_ignore_ascii_case(scheme))
    }

    pub fn is_ssh(&self) -> bool {
        ["", "ssh", "git+ssh", "ssh+git"].contains(&self.scheme)
    }

    /// Over HTTP even a user's name may be a token.
    pub fn has_credential(&self) -> bool {
        self.login.is_some_and(|login| !self.is_ssh() || login.contains(':'))
    }

    pub fn host_name(&self) -> &'a str {
        self.host.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(self.host, |(name, _)| name)
    }

    /// The scheme and host at which it is reached with no key and no login: for ssh, https on the same host.
    pub fn origin(&self) -> String {
        if self.is_ssh() { format!("https://{}", self.host_name()) } else { format!("{}://{}", self.scheme, self.host) }
    }

    /// The origin and the path, with no login, query or last slash.
    pub fn public(&self) -> String {
        format!("{}/{}", self.origin(), self.path.trim_start_matches('/')).trim_end_matches('/').to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::Url;

    #[test]
    fn the_public_form_has_no_login_and_needs_no_key() {
        for (written, public) in [
            ("https://example.com/a/b.git", "https://example.com/a/b.git"),
            ("https://token@example.com/a.git", "https://example.com/a.git"),
            ("https://me:p@ss@example.com:8443/a.git/", "https://example.com:8443/a.git"),
            ("https://me:p/s#s@example.com/a.git", "https://example.com/a.git"),
            ("https://example.com/@team/a.git?private_token=x", "https://example.com/@team/a.git"),
            ("http://[::1]:8080", "http://[::1]:8080"),
            ("git@example.com:a/b.git", "https://example.com/a/b.git"),
            ("ssh://git@example.com:2222/a/b.git", "https://example.com/a/b.git"),
            ("git://example.com/a", "git://example.com/a"),
        ] {
            assert_eq!(Url::parse(written).unwrap().public(), public);
        }
        assert!(["/srv/a.git", "../a:b", "file:///srv/a.git"].into_iter().all(|path| Url::parse(path).is_none()));
    }
}
