//! Finds or removes every value that one of some dotted paths leads to. A path goes through arrays, to each item.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::members::{Found, Member, Opaque, deeper, items_of, members_of, members_within, write_name};

/// A tree of the paths' segments, in lower case. A member with a dot in its name spans several levels.
#[derive(Default)]
pub struct Paths {
    children: BTreeMap<String, Paths>,
    /// The paths that end here, each with its number.
    ends: Vec<(usize, String)>,
}

/// A value that is no array.
pub struct Match<'a> {
    /// The number of its path.
    pub path: usize,
    /// A slice of the row.
    pub json: &'a str,
    /// It stands in an array that its path leads to.
    pub is_item: bool,
    is_exact: bool,
}

/// The same for a name in any letter case.
fn fold(name: &str) -> Cow<'_, str> {
    if name.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        return name.into();
    }
    name.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
}

/// Whether `path` is `outer`, or leads into it, in any letter case.
pub fn is_within(path: &str, outer: &str) -> bool {
    // Most paths differ in a plain character, which is quicker to see than to fold them.
    let mut plain = path.bytes().zip(outer.bytes()).take_while(|(a, b)| a.is_ascii() && b.is_ascii());
    plain.all(|(a, b)| a.eq_ignore_ascii_case(&b))
        && fold(path).strip_prefix(&*fold(outer)).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

pub fn overlap(a: &str, b: &str) -> bool {
    is_within(a, b) || is_within(b, a)
}

impl Paths {
    pub fn new<'p>(paths: impl IntoIterator<Item = &'p str>) -> Self {
        let mut root = Self::default();
        for (number, path) in paths.into_iter().enumerate() {
            let end = fold(path).split('.').fold(&mut root, |node, it| node.children.entry(it.into()).or_default());
            end.ends.push((number, path.into()));
        }
        root
    }

    /// In the row's order. A path matches in another letter case only if the row lacks it as it is spelled.
    /// What is no JSON object has no match.
    pub fn find<'a>(&self, row: &'a str) -> Result<Vec<Match<'a>>, Opaque> {
        let mut found = Vec::new();
        self.search_object(row, &mut String::new(), 0, &mut found)?;
        if found.iter().any(|it| !it.is_exact) {
            let exact = std::collections::BTreeSet::from_iter(found.iter().filter(|it| it.is_exact).map(|it| it.path));
            found.retain(|it| it.is_exact || !exact.contains(&it.path));
        }
        Ok(found)
    }

    /// `spelled` is the path to `json` as the row has it, with a dot after each name.
    fn search_object<'a>(
        &self,
        json: &'a str,
        spelled: &mut String,
        level: usize,
        found: &mut Vec<Match<'a>>,
    ) -> Result<(), Opaque> {
        for (name, value) in members_of(json).unwrap_or_default() {
            if let Some(node) = fold(&name).split('.').try_fold(self, |node, segment| node.children.get(segment)) {
                let length = spelled.len();
                spelled.extend([&name, "."]);
                node.search(value, false, spelled, deeper(level)?, found)?;
                spelled.truncate(length);
            }
        }
        Ok(())
    }

    fn search<'a>(
        &self,
        json: &'a str,
        is_item: bool,
        spelled: &mut String,
        level: usize,
        found: &mut Vec<Match<'a>>,
    ) -> Result<(), Opaque> {
        if json.starts_with('[') {
            return items_of(json).try_for_each(|item| self.search(item, true, spelled, deeper(level)?, found));
        }
        let is_exact = |path: &str| spelled.strip_suffix('.') == Some(path);
        found.extend(self.ends.iter().map(|(path, text)| Match {
            path: *path,
            json,
            is_item,
            is_exact: is_exact(text),
        }));
        if json.starts_with('{') && !self.children.is_empty() {
            self.search_object(json, spelled, level, found)?;
        }
        Ok(())
    }
}

impl Paths {
    /// The object without any member that a path matches, in any spelling. `None` if it has no such member.
    pub fn remove(&self, members: &[Member]) -> Result<Option<Vec<u8>>, Opaque> {
        if self.children.is_empty() { Ok(None) } else { self.remove_from_object(members, 0) }
    }

    /// Calls `visit` with the number of each path that [`remove`](Self::remove) would find a member for.
    pub fn each_match(&self, members: &[Member], level: usize, visit: &mut impl FnMut(usize)) {
        for (name, json) in members {
            let node = fold(name).split('.').try_fold(self, |node, segment| {
                node.children.get(segment).inspect(|next| next.ends.iter().for_each(|(path, _)| visit(*path)))
            });
            if let Some((node, level)) = node.filter(|it| !it.children.is_empty()).zip(deeper(level).ok()) {
                let objects = Found::One(json).items().unwrap_or_default().into_iter().flat_map(members_within);
                objects.for_each(|inner| node.each_match(&inner, level, visit));
            }
        }
    }

    /// The node that a member leads to, or the first on its way at which a path ends.
    fn follow(&self, name: &str) -> Option<&Self> {
        fold(name).split('.').try_fold(self, |node, segment| match node.ends.is_empty() {
            true => node.children.get(segment),
            false => Some(node),
        })
    }

    fn remove_from_object(&self, members: &[Member], level: usize) -> Result<Option<Vec<u8>>, Opaque> {
        let (mut object, mut has_changed) = (vec![b'{'], false);
        for (name, json) in members {
            let rest = match self.follow(name) {
                Some(node) if !node.ends.is_empty() => {
                    has_changed = true;
                    continue;
                }
                Some(node) => node.remove_from(json, deeper(level)?)?,
                None => None,
            };
            has_changed |= rest.is_some();
            write_name(&mut object, name);
            object.extend_from_slice(rest.as_deref().unwrap_or(json.as_bytes()));
        }
        object.push(b'}');
        Ok(has_changed.then_some(object))
    }

    fn remove_from(&self, json: &str, level: usize) -> Result<Option<Vec<u8>>, Opaque> {
        if json.starts_with('{') {
            return self.remove_from_object(&members_within(json)?, level);
        } else if !json.starts_with('[') {
            return Ok(None);
        }
        let (mut array, mut has_changed) = (vec![b'['], false);
        for item in items_of(json) {
            let rest = self.remove_from(item, deeper(level)?)?;
            has_changed |= rest.is_some();
            array.extend((array.len() > 1).then_some(b','));
            array.extend_from_slice(rest.as_deref().unwrap_or(item.as_bytes()));
        }
        array.push(b']');
        Ok(has_changed.then_some(array))
    }
}
