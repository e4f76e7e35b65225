//! The docker target, on real podman and through the real docker client.
