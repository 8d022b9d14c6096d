//! The node labels that `heddle import-labels` saves for `heddle serve`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use heddle_model::{LabelInfo, Timestamp};
use heddle_server::FirstLabels;
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Saved {
    format: u32,
    /// The time of the import, in milliseconds since 1970.
    #[serde(default)]
    imported: u64,
    /// Whether each is exclusive.
    labels: BTreeMap<String, bool>,
    /// The label of each `HOST:PORT`, where port 0 is every node of the host.
    nodes: BTreeMap<String, String>,
}

fn path(data: &Path) -> PathBuf {
    data.join("imported-labels.json")
}

/// Gives the file's path.
pub fn write(
    data: &Path,
    FirstLabels { imported, labels, nodes }: &FirstLabels,
) -> Result<PathBuf> {
    let saved = Saved {
        format: FORMAT,
        imported: imported.0,
        labels: labels.iter().map(|info| (info.label.to_string(), info.exclusive)).collect(),
        nodes: nodes.iter().map(|(node, label)| (node.to_string(), label.to_string())).collect(),
    };
    let (file, text) = (path(data), serde_json::to_string_pretty(&saved)? + "\n");
    let draft = file.with_extension("new");
    let written = fs::create_dir_all(data)
        .and_then(|()| fs::write(&draft, text))
        .and_then(|()| fs::rename(&draft, &file));
    written.with_context(|| format!("cannot write {}", file.display()))?;
    Ok(file)
}

pub fn read(data: &Path) -> Result<Option<FirstLabels>> {
    let parse = |text: String| {
        let saved: Saved = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
        ensure!(
            saved.format == FORMAT,
            "it has format {}, which takes a later Heddle",
            saved.format
        );
        let labels = saved
            .labels
            .into_iter()
            .map(|(label, exclusive)| LabelInfo { label: label.into(), exclusive });
        let nodes = saved.nodes.into_iter().map(|(node, label)| Ok((node.parse()?, label.into())));
        Ok(FirstLabels {
            imported: Timestamp(saved.imported),
            labels: labels.collect(),
            nodes: nodes.collect::<Result<_>>()?,
        })
    };
    match fs::read_to_string(path(data)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        text => text.map_err(Into::into).and_then(parse).map(Some).with_context(|| {
            format!("cannot use {}; import the labels again, or remove it", path(data).display())
        }),
    }
}
