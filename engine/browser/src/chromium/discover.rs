//! The usual places of a browser on each system.

use std::env;
use std::path::{Path, PathBuf};

use rehearse_base::settings::BrowserSettings;

use super::LaunchError;

pub const INSTALL_ADVICE: &str = if cfg!(target_os = "macos") {
    "install one with `brew install --cask google-chrome`, or set REHEARSE_BROWSER to its executable"
} else if cfg!(windows) {
    "install one with `winget install Google.Chrome`, or set REHEARSE_BROWSER to its executable"
} else {
    "install one with `sudo apt-get install chromium-headless-shell` (Debian) or from https://www.google.com/chrome, \
     or set REHEARSE_BROWSER to its executable"
};

/// These start several times faster than the full browser, but have no window.
const HEADLESS_SHELLS: [&str; 3] = ["chromium-headless-shell", "chrome-headless-shell", "headless_shell"];
const COMMANDS: [&str; 7] = [
    "google-chrome-stable",
    "google-chrome",
    "chromium",
    "chromium-browser",
    "microsoft-edge-stable",
    "microsoft-edge",
    "chrome",
];
const LINUX: [&str; 4] =
    ["/opt/google/chrome/chrome", "/usr/bin/chromium", "/opt/microsoft/msedge/msedge", "/snap/bin/chromium"];
const MACOS: [&str; 3] = ["Google Chrome", "Chromium", "Microsoft Edge"];
const WINDOWS: [&str; 3] = [
    r"Google\Chrome\Application\chrome.exe",
    r"Chromium\Application\chrome.exe",
    r"Microsoft\Edge\Application\msedge.exe",
];

pub fn has_display() -> bool {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    cfg!(any(target_os = "macos", windows)) || is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")
}

/// The configured executable, or the best one installed.
pub fn find(settings: &BrowserSettings, headless: bool) -> Result<PathBuf, LaunchError> {
    if let Some(configured) = &settings.executable {
        return which::which(configured).map_err(|_| LaunchError::NotExecutable(configured.clone()));
    }
    let shells = HEADLESS_SHELLS.iter().filter(|_| headless);
    let installed = install_paths(env::consts::OS, |name| env::var_os(name).map(PathBuf::from));
    let mut candidates = shells.chain(&COMMANDS).map(PathBuf::from).chain(installed);
    candidates.find_map(|candidate| which::which(candidate).ok()).ok_or(LaunchError::NotFound)
}

fn install_paths(os: &str, variable: impl Fn(&str) -> Option<PathBuf>) -> Vec<PathBuf> {
    let under = |roots: Vec<PathBuf>, paths: &[String]| {
        paths.iter().flat_map(|path| roots.iter().map(move |root| root.join(path))).collect()
    };
    match os {
        "macos" => under(
            [Some(Path::new("/").into()), variable("HOME")].into_iter().flatten().collect(),
            &MACOS.map(|name| format!("Applications/{name}.app/Contents/MacOS/{name}")),
        ),
        "windows" => under(
            ["PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA"].into_iter().filter_map(variable).collect(),
            &WINDOWS.map(String::from),
        ),
        _ => LINUX.map(PathBuf::from).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_system_has_its_own_places() {
        let paths = |os| install_paths(os, |name| Some(format!("/{name}").into()));
        assert!(paths("macos").contains(&"/Applications/Google Chrome.app/Contents/MacOS/Google Chrome".into()));
        assert!(
            paths("windows").contains(&Path::new("/PROGRAMFILES(X86)").join(r"Microsoft\Edge\Application\msedge.exe"))
        );
        assert!(paths("linux").contains(&"/opt/google/chrome/chrome".into()));
    }
}
