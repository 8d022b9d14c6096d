//! A folder on this machine or in HDFS, in which Hadoop's manager keeps files.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};
use heddle_config::Folder;
use tokio::fs;
use tokio::io::AsyncWriteExt;

use super::Stores;
use crate::state::StateError;

/// No one operation may take longer.
const LIMIT: Duration = Duration::from_secs(30);
/// No record or list of labels comes near this.
const LARGEST_FILE: u64 = 256 << 20;

pub(super) struct Files {
    folder: Folder,
    hdfs: Option<Client>,
    /// The mode of new files.
    mode: u32,
}

fn of_hdfs(error: HdfsError) -> io::Error {
    match error {
        HdfsError::FileNotFound(_) => ErrorKind::NotFound.into(),
        HdfsError::RPCError(class, _) if class.ends_with("FileNotFoundException") => {
            ErrorKind::NotFound.into()
        }
        HdfsError::RPCError(class, text) => {
            io::Error::other(format!("{class}: {}", text.lines().next().unwrap_or_default()))
        }
        other => io::Error::other(format!("{other:?}")),
    }
}

fn if_found<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl Stores {
    /// Opens a folder, which need not exist. If it `has_secrets`, new files are their owner's alone.
    pub(super) async fn open(
        &self,
        folder: &Folder,
        has_secrets: bool,
    ) -> Result<Files, StateError> {
        let mut files = Files {
            folder: folder.clone(),
            hdfs: None,
            mode: if has_secrets { 0o600 } else { 0o644 },
        };
        let Some(url) = &folder.file_system else { return Ok(files) };
        let builder =
            ClientBuilder::new().with_url(url).with_config_dir(self.conf_dir.to_string_lossy());
        let builder = match &self.keytab {
            Some((principal, keytab)) => builder
                .with_kerberos_principal(principal)
                .with_kerberos_keytab(keytab.to_string_lossy()),
            None => builder.with_user(&self.user),
        };
        let open = async {
            if !url.starts_with("hdfs:") && !url.starts_with("viewfs:") {
                return Err(io::Error::other("Heddle reads only HDFS and local files"));
            }
            builder.build_async().await.map_err(of_hdfs)
        };
        files.hdfs = Some(files.bounded("open", "", open).await?);
        Ok(files)
    }
}

impl Files {
    fn path(&self, name: &str) -> String {
        self.folder.join(name).path
    }

    pub fn place(&self, name: &str) -> String {
        self.folder.join(name).to_string()
    }

    async fn bounded<T>(
        &self,
        action: &str,
        name: &str,
        work: impl Future<Output = io::Result<T>>,
    ) -> Result<T, StateError> {
        let outcome =
            tokio::time::timeout(LIMIT, work).await.unwrap_or_else(|late| Err(late.into()));
        outcome
            .map_err(|cause| StateError(format!("cannot {action} {}: {cause}", self.place(name))))
    }

    /// The paths of all files at any depth, without the checksums that Hadoop keeps beside local ones.
    pub async fn list(&self) -> Result<Vec<String>, StateError> {
        let (mut names, mut folders) = (Vec::new(), vec![String::new()]);
        while let Some(folder) = folders.pop() {
            let entries = self.bounded("list", &folder, async {
                if_found(self.entries(&self.path(&folder)).await)
            });
            for (name, is_folder) in
                entries.await?.into_iter().flatten().filter(|(name, _)| !name.starts_with('.'))
            {
                if is_folder {
                    folders.push(format!("{folder}{name}/"))
                } else {
                    names.push(format!("{folder}{name}"))
                }
            }
        }
        Ok(names)
    }

    /// Each name in a folder, and whether it is a folder's.
    async fn entries(&self, path: &str) -> io::Result<Vec<(String, bool)>> {
        if let Some(hdfs) = &self.hdfs {
            let all = hdfs.list_status(path.trim_end_matches('/'), false).await.map_err(of_hdfs)?;
            let name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
            return Ok(all.iter().map(|entry| (name(&entry.path), entry.isdir)).collect());
        }
        let (mut all, mut found) = (fs::read_dir(path).await?, Vec::new());
        while let Some(entry) = all.next_entry().await? {
            found.push((
                entry.file_name().to_string_lossy().into_owned(),
                entry.file_type().await?.is_dir(),
            ));
        }
        Ok(found)
    }

    pub async fn read(&self, name: &str) -> Result<Option<Vec<u8>>, StateError> {
        let path = self.path(name);
        let check = |size: u64| {
            (size <= LARGEST_FILE).then_some(()).ok_or(io::Error::from(ErrorKind::FileTooLarge))
        };
        let read = async {
            let Some(hdfs) = &self.hdfs else {
                check(fs::metadata(&path).await?.len())?;
                return fs::read(&path).await;
            };
            let file = hdfs.read(&path).await.map_err(of_hdfs)?;
            check(file.file_length() as u64)?;
            Ok(file.read_range(0, file.file_length()).await.map_err(of_hdfs)?.into())
        };
        self.bounded("read", name, async { if_found(read.await) }).await
    }

    /// Replaces a file whole. Hadoop's manager ignores the name that it has until then.
    pub async fn write(&self, name: &str, bytes: Vec<u8>) -> Result<(), StateError> {
        let (path, draft) = (self.path(name), self.path(&format!("{name}.tmp")));
        let write = async {
            if let Some(hdfs) = &self.hdfs {
                let options = WriteOptions::default().overwrite(true).permission(self.mode);
                let mut file = hdfs.create(&draft, options).await.map_err(of_hdfs)?;
                file.write_bytes(bytes.into()).await.map_err(of_hdfs)?;
                file.close().await.map_err(of_hdfs)?;
                return hdfs.rename(&draft, &path, true).await.map_err(of_hdfs);
            }
            let folder = Path::new(&path).parent().unwrap_or(Path::new("/"));
            fs::create_dir_all(folder).await?;
            if_found(fs::remove_file(&draft).await)?;
            let mut file = fs::File::options()
                .write(true)
                .create_new(true)
                .mode(self.mode)
                .open(&draft)
                .await?;
            file.write_all(&bytes).await?;
            file.sync_all().await?;
            remove_checksum(&path).await?;
            fs::rename(&draft, &path).await?;
            fs::File::open(folder).await?.sync_all().await
        };
        self.bounded("write", name, write).await
    }

    /// Removes a file or a folder, if there is one.
    pub async fn remove(&self, name: &str) -> Result<(), StateError> {
        let path = self.path(name);
        let remove = async {
            match &self.hdfs {
                Some(hdfs) => hdfs.delete(&path, true).await.map(drop).map_err(of_hdfs),
                None if fs::metadata(&path).await?.is_dir() => fs::remove_dir_all(&path).await,
                None => fs::remove_file(&path).await.and(remove_checksum(&path).await),
            }
        };
        self.bounded("remove", name, async { if_found(remove.await).map(drop) }).await
    }
}

/// Hadoop would refuse a local file that no longer has its checksum.
async fn remove_checksum(path: &str) -> io::Result<()> {
    let (folder, name) = path.rsplit_once('/').unwrap_or((".", path));
    if_found(fs::remove_file(format!("{folder}/.{name}.crc")).await).map(drop)
}
