//! Hadoop's configuration files, such as `hdfs-site.xml` and `hive-site.xml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use roxmltree::{Document, Node, ParsingOptions};

/// As in Hadoop.
const MAX_SUBSTITUTIONS: usize = 20;
const MAX_INCLUDE_DEPTH: usize = 8;
const XINCLUDE: &str = "http://www.w3.org/2001/XInclude";

/// The properties of one file and of those that it includes, with `${name}` and `${env.NAME}` expanded.
pub fn read_site(path: &Path) -> Result<BTreeMap<String, String>, String> {
    read_sites([path.to_owned()])
}

/// The properties of `core-site.xml` and `hdfs-site.xml` in `folder`. Either may be missing.
pub fn read_folder(folder: &Path) -> Result<BTreeMap<String, String>, String> {
    let files = ["core-site.xml", "hdfs-site.xml"].map(|name| folder.join(name));
    read_sites(files.into_iter().filter(|file| file.exists()))
}

/// Where the environment says that the cluster's configuration is.
pub fn usual_folder() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    variable("HADOOP_CONF_DIR").or_else(|| Some(variable("HADOOP_HOME")?.join("etc/hadoop")))
}

fn read_sites(paths: impl IntoIterator<Item = PathBuf>) -> Result<BTreeMap<String, String>, String> {
    let mut raw = BTreeMap::new();
    paths.into_iter().try_for_each(|path| add_site(&path, 0, &mut raw))?;
    Ok(raw.iter().map(|(name, value)| (name.clone(), expanded(value, &raw))).collect())
}

fn add_site(path: &Path, depth: usize, properties: &mut BTreeMap<String, String>) -> Result<(), String> {
    let failed = |cause: &dyn std::fmt::Display| format!("cannot read {}: {cause}", path.display());
    if depth > MAX_INCLUDE_DEPTH {
        return Err(failed(&"its includes go round in a circle"));
    }
    let text = std::fs::read_to_string(path).map_err(|cause| failed(&cause))?;
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    let document = Document::parse_with_options(&text, options).map_err(|cause| failed(&cause))?;
    for node in document.descendants() {
        if let Some(other) = node.attribute("href").filter(|_| node.has_tag_name((XINCLUDE, "include"))) {
            let other = path.with_file_name("").join(other.strip_prefix("file://").unwrap_or(other));
            if other.exists() || !node.children().any(|child| child.has_tag_name((XINCLUDE, "fallback"))) {
                add_site(&other, depth + 1, properties)?;
            }
        } else if node.has_tag_name("property") {
            properties.extend(part_of(node, "name").zip(part_of(node, "value")));
        }
    }
    Ok(())
}

fn part_of(property: Node<'_, '_>, name: &str) -> Option<String> {
    let Some(part) = property.children().find(|child| child.has_tag_name(name)) else {
        return property.attribute(name).map(str::to_owned);
    };
    let texts = part.children().filter(Node::is_text).filter_map(|piece| piece.text());
    Some(texts.collect::<String>().trim().to_owned())
}

/// An unknown name stays as it is written.
fn expanded(value: &str, properties: &BTreeMap<String, String>) -> String {
    let lookup = |name: &str| match name.strip_prefix("env.") {
        Some(variable) => {
            let (variable, default) =
                variable.split_once(":-").map_or((variable, None), |(a, b)| (a, Some(b)));
            std::env::var(variable).ok().filter(|value| !value.is_empty()).or(default.map(str::to_owned))
        }
        None => properties.get(name).cloned(),
    };
    let mut value = value.to_owned();
    for _ in 0..MAX_SUBSTITUTIONS {
        let known = value.match_indices("${").find_map(|(start, _)| {
            let end = start + value[start..].find('}')?;
            Some((start..=end, lookup(&value[start + 2..end])?))
        });
        let Some((place, replacement)) = known else { break };
        value.replace_range(place, &replacement);
    }
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn includes_are_followed_and_names_are_expanded() {
        let folder = tempfile::tempdir().unwrap();
        let core = r#"<?xml version="1.0"?><configuration xmlns:xi="http://www.w3.org/2001/XInclude">
            <property><name> a </name><value>hdfs://<!-- the service -->${b}/${unknown}</value></property>
            <xi:include href="more.xml"/><xi:include href="absent.xml"><xi:fallback/></xi:include></configuration>"#;
        let more = r#"<configuration><property name="b" value="${env.FLOTT_UNSET:-prod}"/>
            <property><name>c</name><value>${c}</value></property></configuration>"#;
        std::fs::write(folder.path().join("core-site.xml"), core).unwrap();
        std::fs::write(folder.path().join("more.xml"), more).unwrap();
        let properties = read_folder(folder.path()).unwrap();
        assert_eq!(properties.values().collect::<Vec<_>>(), ["hdfs://prod/${unknown}", "prod", "${c}"]);

        std::fs::write(folder.path().join("more.xml"), core).unwrap();
        assert!(read_folder(folder.path()).unwrap_err().contains("circle"));
    }
}
