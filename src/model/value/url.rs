//! URLs as git writes them, taken apart just far enough to leave their credentials behind.

/// A URL of the form `scheme://login@host/path`, or ssh's `login@host:path`. It has no `Debug`, since the login may be
/// a secret.
#[derive(Clone, Copy)]
pub struct Url<'a> {
    /// The scheme is empty in ssh's short form.
    scheme: &'a str,
    pub login: Option<&'a str>,
    /// The host includes any port.
    pub host: &'a str,
    path: &'a str,
}

impl<'a> Url<'a> {
    /// Returns `None` if `text` is a path on this machine.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("", text));
        // A password may hold an unescaped slash. If what looks like a port is no number, the login goes on past it.
        let authority = rest.split('/').next()?;
        let has_invalid_port = !scheme.is_empty()
            && authority.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']') && port.parse::<u16>().is_err());
        let login_end = match authority.rfind('@') {
            None if has_invalid_port => rest.rfind('@'),
            found => found,
        };
        let (login, rest) = match login_end {
            Some(end) => (Some(&rest[..end]), &rest[end + 1..]),
            None => (None, rest),
        };
        let (host, path) = if scheme.is_empty() {
            rest.split_once(':').filter(|(host, _)| !host.contains('/'))?
        } else {
            let before_query = rest.split(['?', '#']).next()?;
            before_query.split_once('/').unwrap_or((before_query, ""))
        };
        (!host.is_empty()).then_some(Self { scheme, login, host, path })
    }

    pub fn is_http(&self) -> bool {
        ["http", "https"].iter().any(|scheme| self.scheme.eq_ignore_ascii_case(scheme))
    }

    pub fn is_ssh(&self) -> bool {
        ["", "ssh", "git+ssh", "ssh+git"].contains(&self.scheme)
    }

    /// Returns whether the login may be a secret. Over HTTP, even a bare user name may be a token.
    pub fn has_credential(&self) -> bool {
        self.login.is_some_and(|login| !self.is_ssh() || login.contains(':'))
    }

    /// Returns the host without its port.
    pub fn host_name(&self) -> &'a str {
        match self.host.rsplit_once(':') {
            // The colons of an IPv6 address, such as `[::1]`, start no port.
            Some((name, port)) if !port.ends_with(']') => name,
            _ => self.host,
        }
    }

    /// Returns the scheme and host that need no key and no login. For ssh, that is https on the same host.
    pub fn origin(&self) -> String {
        if self.is_ssh() { format!("https://{}", self.host_name()) } else { format!("{}://{}", self.scheme, self.host) }
    }

    /// Returns the origin and the path, without any login, query or trailing slash.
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
