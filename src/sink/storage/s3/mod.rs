//! Amazon S3, and the stores that speak its protocol.

mod client;

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;
use futures_util::stream::FuturesUnordered;
use futures_util::{StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path as Key;
use object_store::{
    Attribute, Attributes, BackoffConfig, GetOptions, MultipartUpload, ObjectStore, ObjectStoreExt, PutPayload,
    RetryConfig, RetryError,
};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use xxhash_rust::xxh3::xxh3_64;

use super::{S3_SCHEME, Stat, Storage, resolve};
use crate::settings::Settings;

/// Where files wait for their upload, under the working directory.
const STAGING: &str = ".crawl/s3";
const PART_SIZE: u64 = 8 << 20;
/// S3's own limit. A file that would exceed it gets larger parts.
const MAX_PARTS: u64 = 10_000;
const PARTS_AT_ONCE: usize = 4;
/// How many files of more than [`SMALL_FILE`] bytes are in memory, in whole or in part.
const LARGE_UPLOADS: usize = 2;
const SMALL_FILE: u64 = 1 << 20;
const SMALL_UPLOADS: usize = 32;
const MD5: Attribute = Attribute::Metadata(std::borrow::Cow::Borrowed("md5"));

pub struct Bucket {
    store: AmazonS3,
    staging: PathBuf,
    large_uploads: Semaphore,
    small_uploads: Semaphore,
}

impl Bucket {
    pub fn new(name: &Path, settings: &Settings) -> Result<Self> {
        let (bucket, _) = split(name)?;
        check_environment()?;
        let mut builder = AmazonS3Builder::from_env();
        if let Ok(endpoint) = std::env::var("AWS_EC2_METADATA_SERVICE_ENDPOINT") {
            builder = builder.with_metadata_endpoint(endpoint.trim_end_matches('/'));
        }
        ensure!(
            names_credentials(&builder),
            "{} needs keys: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, \
             or AWS_EC2_METADATA_SERVICE_ENDPOINT to use the instance's role",
            name.display()
        );
        let backoff = BackoffConfig { init_backoff: Duration::from_millis(250), base: 3.0, ..Default::default() };
        let store = builder
            .with_bucket_name(bucket)
            .with_allow_http(true)
            .with_retry(RetryConfig { backoff, max_retries: 6, retry_timeout: Duration::from_secs(600) })
            .with_http_connector(client::Client::new(settings)?)
            .build()
            .map_err(|error| explain("use", name, error))?;
        Ok(Self {
            store,
            staging: staging_folder()?,
            large_uploads: Semaphore::new(LARGE_UPLOADS),
            small_uploads: Semaphore::new(SMALL_UPLOADS),
        })
    }

    async fn upload(&self, file: File, key: &Key, attributes: Attributes) -> Result<()> {
        let (length, file) = (file.metadata()?.len(), Arc::new(file));
        let _permit = if length > SMALL_FILE { &self.large_uploads } else { &self.small_uploads }.acquire().await;
        if length <= PART_SIZE {
            self.store.put_opts(key, read_part(&file, 0, length).await?, attributes.into()).await?;
            return Ok(());
        }
        let mut upload = self.store.put_multipart_opts(key, attributes.into()).await?;
        let sent = send_parts(&mut *upload, &file, length).await;
        if sent.is_err() {
            // Parts that belong to no object are billed until they are removed.
            upload.abort().await.ok();
        }
        sent
    }
}

#[async_trait]
impl Storage for Bucket {
    fn local_path(&self, name: &Path) -> PathBuf {
        let file_name = name.file_name().unwrap_or_default().to_string_lossy();
        let ending = &file_name[file_name.ceil_char_boundary(file_name.len().saturating_sub(200))..];
        self.staging.join(format!("{:016x}-{ending}", xxh3_64(name.as_os_str().as_encoded_bytes())))
    }

    /// Starting an upload proves the bucket, the keys and the right to write, and makes no object.
    async fn check(&self, name: &Path) -> Result<()> {
        let started = self.store.put_multipart(&split(name)?.1).await;
        started.map_err(|error| explain("write", name, error))?.abort().await.ok();
        Ok(())
    }

    async fn stat(&self, name: &Path) -> Result<Option<Stat>> {
        match self.store.get_opts(&split(name)?.1, GetOptions { head: true, ..Default::default() }).await {
            Ok(found) => Ok(Some(Stat {
                size: found.meta.size,
                modified: found.meta.last_modified.into(),
                md5: found.attributes.get(&MD5).map(|md5| md5.to_string()),
            })),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(explain("read", name, error)),
        }
    }

    async fn find(&self, stem: &Path) -> Result<Option<PathBuf>> {
        let prefix = split(stem)?.1;
        let listed = self.store.list_paginated(Some(prefix.as_ref()), PaginatedListOptions::default()).await;
        let objects = listed.map_err(|error| explain("list", stem, error))?.result.objects;
        let newest = objects.iter().max_by_key(|object| object.last_modified);
        Ok(newest.and_then(|object| object.location.filename()).map(|name| stem.with_file_name(name)))
    }

    async fn read(&self, name: &Path) -> Result<File> {
        let download = async {
            let mut file = tempfile::tempfile_in(&self.staging)?;
            let mut pieces = self.store.get(&split(name)?.1).await?.into_stream();
            while let Some(piece) = pieces.try_next().await? {
                file.write_all(&piece)?;
            }
            file.rewind()?;
            anyhow::Ok(file)
        };
        download.await.map_err(|error| explain("read", name, error))
    }

    async fn put(&self, finished: &Path, name: &Path, md5: Option<&str>) -> Result<()> {
        let attributes = md5.map(|md5| (MD5, md5.to_owned())).into_iter().collect();
        let uploaded = self.upload(File::open(finished)?, &split(name)?.1, attributes).await;
        uploaded.map_err(|error| explain("upload", name, error))?;
        fs::remove_file(finished).ok();
        Ok(())
    }
}

async fn send_parts(upload: &mut dyn MultipartUpload, file: &Arc<File>, length: u64) -> Result<()> {
    let part_size = PART_SIZE.max(length.div_ceil(MAX_PARTS));
    let mut under_way = FuturesUnordered::new();
    for offset in (0..length).step_by(part_size as usize) {
        if under_way.len() == PARTS_AT_ONCE {
            under_way.next().await.transpose()?;
        }
        let part = read_part(file, offset, part_size.min(length - offset)).await?;
        under_way.push(upload.put_part(part));
    }
    under_way.try_collect::<()>().await?;
    upload.complete().await?;
    Ok(())
}

async fn read_part(file: &Arc<File>, offset: u64, length: u64) -> io::Result<PutPayload> {
    let file = file.clone();
    let read = move || {
        let mut bytes = vec![0; length as usize];
        file.read_exact_at(&mut bytes, offset).map(|()| bytes.into())
    };
    spawn_blocking(read).await?
}

fn split(name: &Path) -> Result<(&str, Key)> {
    let parts = name.to_str().and_then(|name| name.strip_prefix(S3_SCHEME)?.split_once('/'));
    let is_bucket = |bucket: &str| {
        !bucket.is_empty() && bucket.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
    };
    let (bucket, key) = parts
        .filter(|(bucket, _)| is_bucket(bucket))
        .with_context(|| format!("{} is not of the form s3://BUCKET/KEY", name.display()))?;
    Ok((
        bucket,
        Key::parse(key)
            .ok()
            .with_context(|| format!("{} has `//`, `.`, `..` or a control character in its key", name.display()))?,
    ))
}

/// Names the variables that would otherwise fail with a message that does not.
fn check_environment() -> Result<()> {
    for (name, value) in std::env::vars_os() {
        let (Some(name), Some(value)) = (name.to_str(), value.to_str()) else { continue };
        if matches!(name, "AWS_ENDPOINT_URL" | "AWS_ENDPOINT_URL_S3") {
            ensure!(
                value.starts_with("http://") || value.starts_with("https://"),
                "{name} must start with http:// or https://"
            );
        }
        if name.starts_with("AWS_") {
            ensure!(!value.ends_with(['\r', '\n']), "{name} ends in a line break");
        }
    }
    Ok(())
}

/// Whether the environment says where the credentials are. If it did not, the library would try EC2's metadata
/// address, which anywhere else means a long wait for a confusing error.
fn names_credentials(builder: &AmazonS3Builder) -> bool {
    use AmazonS3ConfigKey::*;
    let sources: [&[_]; 5] = [
        &[AccessKeyId, SecretAccessKey],
        &[WebIdentityTokenFile, RoleArn],
        &[ContainerCredentialsRelativeUri],
        &[ContainerCredentialsFullUri, ContainerAuthorizationTokenFile],
        &[MetadataEndpoint],
    ];
    sources.iter().any(|keys| keys.iter().all(|key| builder.get_config_value(key).is_some()))
}

fn staging_folder() -> Result<PathBuf> {
    if fs::create_dir_all(STAGING).is_ok() {
        return Ok(resolve(STAGING.as_ref()));
    }
    // Containers often run in a folder that is read-only.
    let folder = tempfile::Builder::new().prefix("crawl-s3-").tempdir();
    Ok(folder.context("cannot make a folder in which to prepare uploads")?.keep())
}

/// Words an error. Of a refusal it keeps only the code and the message, since the rest can quote keys and tokens.
fn explain(action: &str, name: &Path, error: impl Into<anyhow::Error>) -> anyhow::Error {
    let error = error.into();
    let request = error.chain().find_map(|cause| cause.downcast_ref::<RetryError>());
    let cause = match request.and_then(|request| Some((request.status()?, request.body().unwrap_or_default()))) {
        Some((status, _)) if status.is_redirection() => "the bucket is in another region; set AWS_REGION".to_owned(),
        Some((status, body)) => match (element(body, "Code"), element(body, "Message")) {
            (Some(code), Some(message)) => format!("{} ({code})", message.trim_end_matches('.')),
            (code, _) => code.map_or_else(|| format!("HTTP {status}"), str::to_owned),
        },
        None => error.root_cause().to_string(),
    };
    anyhow!("cannot {action} {}: {cause}", name.display())
}

fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    Some(xml.split_once(&format!("<{name}>"))?.1.split_once('<')?.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_must_be_named_in_full() {
        let half = AmazonS3Builder::new().with_access_key_id("id");
        assert!(!names_credentials(&AmazonS3Builder::new()) && !names_credentials(&half));
        assert!(names_credentials(&half.with_secret_access_key("secret")));
        assert!(names_credentials(&AmazonS3Builder::new().with_metadata_endpoint("http://127.0.0.1:1")));
    }
}
