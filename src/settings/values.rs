//! Raw setting values from flags, the environment and a file, in that order of precedence.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::names::{NAMES, PRIVACY, UnknownName, is_known, is_meant_as_setting, is_structured};
use super::ordered::Ordered;
use super::unique_keys::UniqueKeys;
use super::{DEFAULT_FILE, Error, Result, expect_local_path};

const SECTION: &str = "configuration__";

/// Values by lowercased key, each with the key as the user spelled it.
#[derive(Default)]
struct Layer(BTreeMap<String, (String, String)>);

impl Layer {
    fn insert(&mut self, key: &str, value: String) -> Result<()> {
        let key = key.replace(':', "__");
        let setting = privacy_setting_of(&key.to_ascii_lowercase());
        let earlier = self.0.insert(key.to_ascii_lowercase(), (key, value.clone()));
        match setting.zip(earlier) {
            Some((name, (_, earlier))) if earlier != value => {
                Err(Error::new(name, "is given twice; put all of it in one place"))
            }
            _ => Ok(()),
        }
    }

    /// Adds JSON as .NET does: nested names and array positions are joined with `__`.
    fn flatten(&mut self, key: &str, value: &Ordered) -> Result<()> {
        let join = |name: &dyn Display| match key {
            "" => name.to_string(),
            _ => format!("{key}__{name}"),
        };
        match value {
            Ordered::Object(_) | Ordered::Array(_) if key.rsplit([':', '_']).next().is_some_and(is_structured) => {
                self.insert(key, value.to_string())
            }
            Ordered::Object(members) => members.iter().try_for_each(|(k, v)| self.flatten(&join(k), v)),
            Ordered::Array(items) => (0..).zip(items).try_for_each(|(n, v)| self.flatten(&join(&n), v)),
            Ordered::Scalar(Value::String(text)) => self.insert(key, text.clone()),
            Ordered::Scalar(Value::Null) => Ok(()),
            scalar => self.insert(key, scalar.to_string()),
        }
    }

    /// Also returns the names at its top level that may be meant for another program.
    fn from_file(path: &Path) -> Result<(Self, Vec<String>)> {
        expect_local_path("--config", &path.to_string_lossy())?;
        let refuse = |why: &dyn Display| Error::new("--config", format!("{}: {why}", path.display()));
        let bytes = std::fs::read(path).map_err(|error| refuse(&error))?;
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        if malformed {
            return Err(refuse(&"not UTF-8, nor UTF-16 with a byte order mark"));
        }
        // JSON5, because .NET allows comments and trailing commas in these files.
        let document: BTreeMap<String, Ordered> = json5::from_str(&text).map_err(|error| refuse(&error))?;
        json5::from_str::<UniqueKeys>(&text).map_err(|error| refuse(&error))?;
        let mut layer = Self::default();
        // First, so that the section itself has the last word.
        let is_ours_alone = path.file_name().is_some_and(|name| name == DEFAULT_FILE);
        let is_setting = |name| UnknownName(name).is_unsafe_to_ignore() || is_meant_as_setting(name, is_ours_alone);
        for (name, value) in document.iter().filter(|(name, _)| is_setting(name)) {
            layer.flatten(&format!("{SECTION}{name}"), value)?;
        }
        for (name, value) in &document {
            if name.eq_ignore_ascii_case("IsEncrypted") && matches!(value, Ordered::Scalar(Value::Bool(true))) {
                return Err(refuse(&"its values are encrypted; run `func settings decrypt`"));
            }
            layer.flatten(if name.eq_ignore_ascii_case("Values") { "" } else { name }, value)?;
        }
        Ok((layer, document.into_keys().filter(|_| !is_ours_alone).collect()))
    }
}

/// Every source of settings. Not `Debug`: it holds secrets.
pub struct Values {
    layers: [Layer; 3],
    /// Where the file lies. Empty if that is the current folder.
    file_folder: PathBuf,
    /// The names at the file's top level that may be meant for another program, since the file is not ours alone.
    foreign_names: Vec<String>,
    /// What `--exclude` adds to `Exclude`.
    pub also_excluded: Vec<String>,
}

impl Values {
    /// `flags` name settings of the `Configuration` section; `environment` holds whole keys.
    pub fn new(
        flags: impl IntoIterator<Item = (String, String)>,
        environment: impl IntoIterator<Item = (String, String)>,
        file: Option<&Path>,
    ) -> Result<Self> {
        let [mut from_flags, mut from_environment] = <[Layer; 2]>::default();
        for (name, value) in flags {
            if !is_known(&name.replace(':', "__")) {
                return Err(Error::new("--set", UnknownName(&name)));
            }
            from_flags.insert(&format!("{SECTION}{name}"), value)?;
        }
        for (key, value) in environment {
            if let Some(name) = PRIVACY.iter().find(|name| key.eq_ignore_ascii_case(&format!("Configuration_{name}"))) {
                return Err(Error::new(&key, format!("needs two underscores: Configuration__{name}")));
            }
            // A variable that a deployment has left empty must not lift what the file hides.
            if !value.trim().is_empty() || privacy_setting_of(&key.replace(':', "__").to_ascii_lowercase()).is_none() {
                from_environment.insert(&key, value)?;
            }
        }
        let (from_file, foreign_names) = file.map(Layer::from_file).transpose()?.unwrap_or_default();
        // A pipe lies in no folder that its writer could have meant.
        let file_folder =
            file.filter(|path| path.is_file()).and_then(Path::parent).map(Path::to_owned).unwrap_or_default();
        let values = Self {
            layers: [from_flags, from_environment, from_file],
            file_folder,
            foreign_names,
            also_excluded: Vec::new(),
        };
        if let Some(unknown) = values.unknown_names().iter().find(|it| it.is_unsafe_to_ignore()) {
            return Err(Error::new("Configuration", unknown));
        }
        Ok(values)
    }

    /// The names in the environment and the file that are no settings.
    pub fn unknown_names(&self) -> Vec<UnknownName<'_>> {
        let entries = self.layers.iter().flat_map(|layer| &layer.0);
        let names =
            entries.filter(|(key, _)| key.starts_with(SECTION)).map(|(_, (spelled, _))| &spelled[SECTION.len()..]);
        names.filter(|name| !is_known(name)).map(UnknownName).collect()
    }

    /// An unknown name may be meant to hide something. Only NuGet's set-up, whose files have many, is `lenient`.
    pub(super) fn expect_known_names(&self, lenient: bool) -> Result<()> {
        for unknown in self.unknown_names() {
            let is_foreign = self.foreign_names.iter().any(|name| unknown.0.split("__").next() == Some(name));
            if !lenient && !is_foreign {
                return Err(Error::new("Configuration", unknown));
            }
            tracing::warn!("{unknown}, so it is ignored");
        }
        Ok(())
    }

    /// What the file gives, without the flags and the environment's settings.
    pub(super) fn of_file_alone(&self) -> Self {
        let [_, environment, file] = &self.layers;
        let outside_section =
            environment.0.iter().filter(|(key, _)| !key.starts_with(SECTION) || key.ends_with("storageaccount"));
        let environment = Layer(outside_section.map(|(key, value)| (key.clone(), value.clone())).collect());
        let layers = [Layer::default(), environment, Layer(file.0.clone())];
        Self { layers, file_folder: self.file_folder.clone(), foreign_names: Vec::new(), also_excluded: Vec::new() }
    }

    /// Whether the setting's value is the file's.
    pub(super) fn is_from_file(&self, name: &str) -> bool {
        self.layers.iter().position(|layer| layer.0.contains_key(&key_of(name))) == Some(2)
    }

    /// A key outside the `Configuration` section. An empty value counts as unset.
    pub fn top_level(&self, key: &str) -> Result<Option<&str>> {
        self.lookup(key, &key.to_ascii_lowercase())
    }

    /// A setting of the `Configuration` section. An empty value counts as unset.
    pub(super) fn get(&self, name: &str) -> Result<Option<&str>> {
        self.lookup(name, &key_of(name))
    }

    fn lookup(&self, name: &str, key: &str) -> Result<Option<&str>> {
        match self.layers.iter().find_map(|layer| layer.0.get(key)) {
            Some((_, value)) => Ok(Some(filled_in(name, value)?).filter(|v| !v.is_empty())),
            None => Ok(None),
        }
    }

    /// Where a relative path in this setting starts. Empty for the current folder.
    pub(super) fn base_of(&self, name: &str) -> &Path {
        if self.is_from_file(name) { &self.file_folder } else { Path::new("") }
    }

    /// Whether `name` comes from a source that beats the one `other` comes from.
    pub(super) fn outranks(&self, name: &str, other: &str) -> bool {
        let rank = |name| self.layers.iter().position(|layer| layer.0.contains_key(&key_of(name)));
        rank(name).is_some_and(|own| rank(other).is_none_or(|others| own < others))
    }

    /// A list: comma-separated, a JSON array, or `__0`, `__1` and so on. Sources are not merged.
    pub(super) fn list(&self, name: &str) -> Result<Vec<String>> {
        Ok(self.items(name)?.into_iter().filter(|item| !item.is_empty()).collect())
    }

    /// A list in which an empty item keeps its place.
    pub(super) fn items(&self, name: &str) -> Result<Vec<String>> {
        let key = key_of(name);
        let item = format!("{key}__");
        let in_list = |k: &str| k == key || k.starts_with(&item);
        let layer = self.layers.iter().find(|layer| layer.0.keys().any(|k| in_list(k)));
        let mut items = Vec::new();
        let mut entries = Vec::from_iter(layer.iter().flat_map(|layer| &layer.0).filter(|(k, _)| in_list(k)));
        // So that 10 comes after 9.
        entries.sort_by_key(|(k, _)| k.len());
        for (k, (_, value)) in entries {
            match filled_in(name, value)? {
                single if *k != key => items.push(single.to_owned()),
                "" => {}
                array if array.starts_with('[') => items.extend(
                    serde_json::from_str::<Vec<String>>(array)
                        .map_err(|_| Error::new(name, "starts with `[` but is not a JSON array of strings"))?,
                ),
                object if object.starts_with('{') => return Err(Error::new(name, "is a list, and not an object")),
                joined => items.extend(joined.split(',').map(|item| item.trim().to_owned())),
            }
        }
        Ok(items)
    }

    /// A setting that is an object, or a list of objects.
    pub(super) fn json<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let part = format!("{}__", key_of(name));
        if self.layers.iter().any(|layer| layer.0.keys().any(|key| key.starts_with(&part))) {
            return Err(Error::new(name, "must be given whole, as JSON text"));
        }
        let parse = |text| serde_json::from_str(text).and_then(|UniqueKeys| serde_json::from_str(text));
        self.get(name)?.map(parse).transpose().map_err(|error| Error::new(name, error))
    }

    /// A setting whose value may be white space.
    pub(super) fn untrimmed(&self, name: &str) -> Option<&str> {
        let value = self.layers.iter().find_map(|layer| layer.0.get(&key_of(name)));
        value.map(|(_, value)| value.as_str()).filter(|value| !value.is_empty())
    }

    pub(super) fn number<T>(&self, name: &str, range: RangeInclusive<T>) -> Result<Option<T>>
    where
        T: FromStr + PartialOrd + Display,
    {
        let parse = |text: &str| {
            text.parse().ok().filter(|n| range.contains(n)).ok_or_else(|| {
                let (least, most) = (range.start(), range.end());
                Error::new(name, format!("{text:?} is not a number from {least} to {most}"))
            })
        };
        self.get(name)?.map(parse).transpose()
    }

    /// One of some words, in any letter case.
    pub(super) fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let choose = |text: &str| {
            let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
            let words = || choices.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(", ");
            chosen.map(|(_, value)| *value).ok_or_else(|| Error::new(name, format!("{text:?} is none of: {}", words())))
        };
        self.get(name)?.map(choose).transpose()
    }

    pub(super) fn switch(&self, name: &str) -> Result<bool> {
        switch(name, self.get(name)?)
    }
}

pub(super) fn switch(name: &str, value: Option<&str>) -> Result<bool> {
    let text = value.unwrap_or("false");
    let parsed = text.to_ascii_lowercase().parse();
    parsed.map_err(|_| Error::new(name, format!("{text:?} is neither true nor false")))
}

/// The one of `Where`, `Fields`, `Exclude` and `Endpoints` that a lowercased key gives, or gives an item of.
fn privacy_setting_of(key: &str) -> Option<&'static str> {
    let name = key.strip_prefix(SECTION)?.split("__").next()?;
    PRIVACY.into_iter().find(|it| it.eq_ignore_ascii_case(name))
}

fn key_of(name: &str) -> String {
    debug_assert!(NAMES.contains(&name), "{name} is missing from NAMES");
    format!("{SECTION}{}", name.to_ascii_lowercase())
}

/// Refuses what a deployment should have replaced.
fn filled_in<'a>(name: &str, value: &'a str) -> Result<&'a str> {
    let rest = value.replace("{id}", "");
    let holds = |open, close| rest.split_once(open).is_some_and(|(_, tail): (_, &str)| tail.contains(close));
    if holds("$$", "$$") || holds("#{", "}") {
        return Err(Error::new(
            name,
            "holds a $$secret$$ or #{...} placeholder; give the value itself, or in Azure a \
             Key Vault reference: @Microsoft.KeyVault(SecretUri=...)",
        ));
    }
    if value.starts_with("@Microsoft.KeyVault(") {
        return Err(Error::new(
            name,
            "is a Key Vault reference that Azure did not resolve; check the app's access to the vault",
        ));
    }
    Ok(value.trim())
}
