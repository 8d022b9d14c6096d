//! A copy of a conf directory that is changed in private, and then gets its name whole.

use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;

use super::draft::usable;
use super::{Draft, EditError, Updates, site};
use crate::properties::YARN_FILE;
use crate::reader::Reader;
use crate::{ALLOCATION_FILE, Environment, Properties, fair, files, manager};

/// A conf directory has a few dozen files, so this is some other directory.
const MOST_FILES: usize = 2000;

pub struct NewDir {
    scratch: TempDir,
    name: PathBuf,
    env: Environment,
    /// What the user should know of the copy.
    pub notes: Vec<String>,
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> EditError {
    move |error| EditError::Unreadable { path: path.to_owned(), error }
}

fn unwritable(path: &Path) -> impl FnOnce(io::Error) -> EditError {
    move |error| EditError::CannotMake { path: path.to_owned(), error }
}

fn exists(name: &Path) -> EditError {
    unwritable(name)(io::Error::other("it exists already, and is never overwritten; name another"))
}

impl NewDir {
    /// The copy is to be called `name`, which must not exist. It has its own allocation file, if any.
    pub fn copy_of(dir: &Path, name: &Path, env: &Environment) -> Result<NewDir, EditError> {
        if name.symlink_metadata().is_ok() {
            return Err(exists(name));
        }
        let properties = usable(Properties::read(dir))?;
        let beside =
            name.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        if !beside.is_dir() {
            return Err(unwritable(name)(io::Error::other(
                "its parent is missing; make that first",
            )));
        }
        let scratch = tempfile::Builder::new()
            .prefix(".heddle-")
            .tempdir_in(beside)
            .map_err(unwritable(name))?;
        let mut new =
            NewDir { scratch, name: name.to_owned(), env: env.clone(), notes: Vec::new() };
        new.copy_files(dir)?;
        fs::set_permissions(new.path(), dir.metadata().map_err(unreadable(dir))?.permissions())
            .map_err(unwritable(name))?;
        let reader = Reader::new(&properties, env);
        let named = reader.trimmed(ALLOCATION_FILE).filter(|_| manager::is_fair(&reader));
        if let Some(named) = named.filter(|named| named.value.contains('/')) {
            let own = Path::new(&named.value).file_name().unwrap_or_default();
            // As in `what-if`, a file of that name in the directory is taken for a copy of it.
            if let Some(file) = fair::locate(&reader).filter(|_| !dir.join(own).is_file()) {
                new.write(own, &files::read(&file.path).map_err(unreadable(&file.path))?)?;
            }
            new.set_keys(&Updates::from([(
                ALLOCATION_FILE.to_owned(),
                Some(own.display().to_string()),
            )]))?;
            new.notes.push(format!(
                "{ALLOCATION_FILE} was {}, and now names the file in the new directory.",
                named.value
            ));
        }
        Ok(new)
    }

    /// A link to a file becomes a file, so that nothing is written through it.
    fn copy_files(&mut self, dir: &Path) -> Result<(), EditError> {
        let (mut folders, mut count) = (vec![PathBuf::new()], 0);
        while let Some(folder) = folders.pop() {
            for entry in dir.join(&folder).read_dir().map_err(unreadable(dir))? {
                let entry = entry.map_err(unreadable(dir))?;
                let (name, from) = (folder.join(entry.file_name()), entry.path());
                count += 1;
                if count > MOST_FILES {
                    return Err(unreadable(dir)(io::Error::other(format!(
                        "it has over {MOST_FILES} files; name a conf directory"
                    ))));
                } else if entry.file_name().to_string_lossy().starts_with('.') {
                    continue;
                } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    fs::create_dir(self.path().join(&name)).map_err(unwritable(&self.name))?;
                    folders.push(name);
                } else if !from.is_file() || fs::copy(&from, self.path().join(&name)).is_err() {
                    self.notes.push(format!("{} could not be copied.", from.display()));
                }
            }
        }
        Ok(())
    }

    pub fn path(&self) -> &Path {
        self.scratch.path()
    }

    pub fn write(&self, name: impl AsRef<Path>, bytes: &[u8]) -> Result<(), EditError> {
        let path = self.path().join(&name);
        let old = path.metadata().map(|file| file.permissions());
        // The copy of a file that is read-only is so too.
        self.remove(&name);
        let written = fs::write(&path, bytes)
            .and_then(|()| old.map_or(Ok(()), |old| fs::set_permissions(&path, old)));
        written.map_err(unwritable(&self.name.join(name)))
    }

    /// Returns whether there was such a file.
    pub fn remove(&self, name: impl AsRef<Path>) -> bool {
        fs::remove_file(self.path().join(name)).is_ok()
    }

    /// A file that is included from elsewhere is not the copy's to change.
    fn name_of(&self, file: &Path) -> Result<PathBuf, EditError> {
        let name = file
            .strip_prefix(self.path())
            .ok()
            .filter(|name| !name.iter().any(|part| part == ".."));
        let outside = || {
            io::Error::other(
                "it is outside the conf directory; move its settings into the directory",
            )
        };
        name.map(Path::to_owned).ok_or_else(|| unwritable(file)(outside()))
    }

    /// Each key is changed where it is in force, or else added to `yarn-site.xml`.
    pub fn set_keys(&self, updates: &Updates) -> Result<(), EditError> {
        for (key, value) in updates {
            let properties = usable(Properties::read(self.path()))?;
            let place = properties.get(key).and_then(|set| set.place.as_ref());
            let name = place.map_or(Ok(YARN_FILE.into()), |place| self.name_of(place.file()))?;
            let old = files::read(&self.path().join(&name)).unwrap_or_default();
            let old = str::from_utf8(&old).map_err(|_| EditError::NotUtf8(name.clone()))?;
            self.write(
                &name,
                site::edit(old, &Updates::from([(key.clone(), value.clone())]))?.as_bytes(),
            )?;
        }
        Ok(())
    }

    pub fn draft(&self) -> Result<Draft, EditError> {
        Draft::begin(self.path(), &self.env)
    }

    /// Writes a draft that was begun with [`NewDir::draft`].
    pub fn apply(&self, draft: &Draft) -> Result<(), EditError> {
        draft.changed().try_for_each(|(path, bytes)| self.write(self.name_of(path)?, bytes))
    }

    pub fn keep(mut self) -> Result<(), EditError> {
        // Making the directory is what claims the name. The rename then replaces it.
        fs::create_dir(&self.name).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => exists(&self.name),
            _ => unwritable(&self.name)(error),
        })?;
        fs::rename(self.path(), &self.name).map_err(unwritable(&self.name))?;
        self.scratch.disable_cleanup(true);
        Ok(())
    }
}
