//! The file of flows that sign in, which the tests of a project share.
//!
//! Each account has two flows. `sign_in_NAME` fills in the form. `login_NAME` is a `login` step around that, so that a
//! suite signs in once. A test that would end a shared login has a `login` step of its own around the first flow.

use std::io;
use std::path::{Path, PathBuf};

use rehearse_base::settings::BaseUrl;
use rehearse_base::text::{self, numbered};
use rehearse_lang::template::{self, Part, Source};
use rehearse_lang::yaml::{self, SpliceError};
use serde_json::{Map, Value, json};

use super::templates::visit_templates;
use super::variables::create_identifier;

const HEADER: &str =
    "# Flows that sign in. A sign_in_ flow fills in the form, and its login_ flow shares the result among all tests.\n";

#[derive(Clone, Debug)]
pub struct LoginFile {
    pub path: PathBuf,
    /// `None` if the file does not exist yet.
    source: Option<String>,
    /// The file as JSON, or null.
    document: Value,
}

/// The flows of one account.
pub struct AccountFlows {
    pub login_flow: String,
    /// The flow that fills in the form, unless `login_flow` was edited to do that itself.
    pub form_flow: Option<String>,
    pub form_steps: Vec<Value>,
}

impl LoginFile {
    /// Reads `logins.yaml`, `logins-2.yaml` and so on in `tests_directory`, up to the first that does not exist.
    pub fn read_all(tests_directory: &Path) -> io::Result<Vec<Self>> {
        let mut files = Vec::new();
        for name in numbered("logins", '-') {
            files.push(Self::read_file(tests_directory.join(name + ".yaml"))?);
            if files.last().is_some_and(|file| file.source.is_none()) {
                break;
            }
        }
        Ok(files)
    }

    pub fn read_file(path: PathBuf) -> io::Result<Self> {
        let source = path.exists().then(|| text::read(&path)).transpose();
        let source =
            source.map_err(|error| io::Error::new(error.kind(), format!("cannot read {}: {error}", path.display())))?;
        let document = source.as_deref().and_then(yaml::read_json).unwrap_or_default();
        Ok(Self { path, source, document })
    }

    /// Whether the file is new, or holds the flows of the app at `base_url`. A file without a base URL suits every app.
    pub fn is_for_app(&self, base_url: Option<&BaseUrl>) -> bool {
        let is_library = self.document["define"].is_object() && self.document["steps"].is_null();
        let is_same_app =
            base_url.zip(self.get_base_url()).is_none_or(|(requested, own)| requested.prefix() == own.prefix());
        self.source.is_none() || (is_library && is_same_app)
    }

    pub fn get_base_url(&self) -> Option<BaseUrl> {
        self.document["base_url"].as_str()?.parse().ok()
    }

    /// Returns each account with the name of its login flow and its `login` step.
    fn list_logins(&self) -> impl Iterator<Item = (String, &String, &Value)> {
        self.document["define"].as_object().into_iter().flatten().filter_map(|(name, flow)| {
            let login = flow["steps"].as_array()?.iter().find(|step| step["action"] == "login")?;
            flow["params"].is_null().then(|| (text::of_json(&login["account"]), name, login))
        })
    }

    pub fn list_accounts(&self) -> Vec<String> {
        self.list_logins().map(|(account, ..)| account).collect()
    }

    pub fn find_account(&self, account: &str) -> Option<AccountFlows> {
        let (_, login_flow, login) = self.list_logins().find(|(name, ..)| name == account)?;
        let login_steps = login["steps"].as_array()?;
        let form_flow = match &login_steps[..] {
            [call] if call["file"].is_null() && call["args"].is_null() => call["flow"].as_str(),
            _ => None,
        };
        let form_steps =
            form_flow.and_then(|flow| self.document["define"][flow]["steps"].as_array()).unwrap_or(login_steps);
        Some(AccountFlows {
            login_flow: login_flow.clone(),
            form_flow: form_flow.map(String::from),
            form_steps: form_steps.clone(),
        })
    }

    /// Returns the environment variables that the flows of all accounts read.
    pub fn list_env_names(&self) -> Vec<String> {
        find_env_names(&self.document)
    }

    /// Returns the file with flows for `account` added. `base_url` is written only into a new file.
    pub fn add_account(&self, login: &NewLogin) -> Result<Self, SpliceError> {
        let flows = &self.document["define"];
        let stem = create_identifier(&login.account).unwrap_or_else(|| "user".into());
        let is_free =
            |name: &String| flows[format!("login_{name}")].is_null() && flows[format!("sign_in_{name}")].is_null();
        let name = numbered(&stem, '_').find(is_free).unwrap_or_default();
        let form_flow = format!("sign_in_{name}");
        let login_step = json!({
            "action": "login", "account": login.account,
            "steps": [{ "action": "call", "flow": form_flow }], "check": login.check,
        });
        let mut entries = Map::new();
        entries.insert(format!("login_{name}"), json!({ "steps": [login_step] }));
        entries.insert(form_flow, json!({ "steps": login.form_steps }));
        let source = match (&self.source, &login.base_url) {
            (Some(source), _) => yaml::extend_map(source, "define", &entries)?,
            (None, Some(base_url)) => {
                format!("{HEADER}{}", yaml::format_block(&json!({ "base_url": base_url, "define": entries })))
            }
            (None, None) => format!("{HEADER}{}", yaml::format_block(&json!({ "define": entries }))),
        };
        Ok(Self {
            path: self.path.clone(),
            document: yaml::read_json(&source).unwrap_or_default(),
            source: Some(source),
        })
    }

    pub fn get_source(&self) -> Option<&str> {
        self.source.as_deref()
    }
}

/// An account that a saved session adds to the file.
#[derive(Clone, Debug)]
pub struct NewLogin {
    pub account: String,
    pub form_steps: Vec<Value>,
    pub check: Value,
    pub base_url: Option<String>,
}

/// Returns the environment variables that the strings in `value` read.
pub fn find_env_names(value: &Value) -> Vec<String> {
    let mut names = Vec::new();
    visit_templates("", &mut value.clone(), &mut |_, text| {
        for part in template::parts(text) {
            if let Part::Hole { source: Source::Env(name), .. } = part {
                names.push(name.to_string());
            }
        }
    });
    names
}
