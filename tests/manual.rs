//! The manual's links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(Path::new(ROOT).join("docs")).unwrap();
    let mut pages: Vec<PathBuf> = docs.map(|page| page.unwrap().path()).collect();
    pages.push(Path::new(ROOT).join("README.md"));
    pages
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let mut anchors = Vec::new();
    for line in fs::read_to_string(page).unwrap().lines() {
        if line.starts_with('#') {
            let mut title = line.trim_start_matches('#').trim().to_lowercase();
            title.retain(|c| c.is_alphanumeric() || " -_".contains(c));
            anchors.push(title.replace(' ', "-"));
        }
    }
    anchors
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let (mut count, mut broken) = (0, Vec::new());
    for page in pages() {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            count += 1;
            let target = match &found[1] {
                "" => page.clone(),
                path => page.with_file_name(path),
            };
            let is_there = match found.get(2) {
                Some(anchor) if target.is_file() => {
                    anchors(&target).contains(&anchor.as_str().to_owned())
                }
                _ => target.exists(),
            };
            if !is_there {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert!(count > 0);
    assert_eq!(broken, Vec::<String>::new());
}

#[test]
fn the_readme_lists_each_page() {
    let readme = fs::read_to_string(Path::new(ROOT).join("README.md")).unwrap();
    for page in pages() {
        let name = page.strip_prefix(ROOT).unwrap().to_str().unwrap();
        assert!(
            name == "README.md" || readme.contains(&format!("({name})")),
            "{name}"
        );
    }
}
