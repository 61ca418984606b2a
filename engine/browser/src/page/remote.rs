//! The page for a person who watches it or takes it over, perhaps while a step is waiting on it.

use std::sync::{Arc, Weak};

use rehearse_base::secrets::{Secrets, is_secret_name};
use rehearse_lang::Button;
use rehearse_lang::keys::{Chord, Key, Modifier};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::evidence::MAX_FRAMES;
use super::forms::{chord_events, holding, stroke};
use super::snapshot::FRAME_PATIENCE;
use super::{Area, GRACE, Page, PageOptions};
use crate::{Driver, Frame, Handle, Input, Observation, Point, Result};

/// A way to a page that does not keep it open.
#[derive(Clone)]
pub struct Remote {
    driver: Weak<dyn Driver>,
    pub secrets: Secrets,
    options: PageOptions,
}

#[derive(Debug, Deserialize)]
pub struct Element {
    pub selector: String,
    /// Its first line of a modest length.
    pub text: String,
    /// `None` if it is not a text field.
    pub value: Option<String>,
    is_password: bool,
    /// Its `name` and `id`.
    names: String,
    /// The labels of a `<select>`, whose own list is not part of the page's picture.
    pub options: Option<Vec<String>>,
    handle: Handle,
    /// Where the document of an iframe begins.
    frame: Option<Point>,
    #[serde(skip)]
    home: Frame,
    /// The point that it was found at, in its own document.
    #[serde(skip)]
    point: Option<Point>,
}

impl Element {
    pub fn holds_secret(&self) -> bool {
        self.is_password || is_secret_name(&self.names)
    }
}

/// Input that goes wherever it is pointed, with no wait and no check.
pub enum Gesture<'a> {
    Move(Point),
    /// The count says which click of a series this is.
    Click(Point, u16, &'a [Modifier]),
    Drag(Point, Point),
    Text(&'a str),
    Press(&'a Chord),
}

impl Remote {
    /// `None` once the page is closed.
    pub fn page(&self) -> Option<Page> {
        Some(Page::new(self.driver.upgrade()?, self.secrets.clone(), self.options.clone()))
            .filter(|page| page.lost().is_none())
    }
}

impl Page {
    /// `None` if the driver can do only one thing at a time.
    pub fn remote(&self) -> Option<Remote> {
        self.driver.require(Observation::Live).ok()?;
        let options = PageOptions { lax: false, recording: false, remembering: false, ..self.options.clone() };
        Some(Remote { driver: Arc::downgrade(&self.driver), secrets: self.secrets.clone(), options })
    }

    /// A picture, and the areas of it that show a secret. A veil would change the page under a step.
    pub async fn glimpse(&self) -> Result<(Vec<u8>, Vec<Area>)> {
        let mut areas = self.secret_areas().await?;
        let png = self.guarded(GRACE, self.driver.screenshot(false)).await?;
        areas.extend(self.secret_areas().await?);
        Ok((png, areas))
    }

    /// A secret anywhere in a frame hides the whole of it.
    async fn secret_areas(&self) -> Result<Vec<Area>> {
        type Found = (Vec<Area>, Vec<(Handle, Area)>);
        let request = json!({ "secrets": self.secrets.values() });
        let (mut areas, frames): Found = self.ask(&Frame::default(), "secret_areas", request.clone()).await?;
        let mut waiting = Vec::from_iter(frames.into_iter().map(|(owner, area)| (Frame::default(), owner, area)));
        for _ in 0..MAX_FRAMES {
            let Some((parent, owner, area)) = waiting.pop() else { break };
            let look = async {
                let frame = self.driver.enter(&parent, owner).await.ok()?;
                Some((self.ask::<Found>(&frame, "secret_areas", request.clone()).await.ok()?, frame))
            };
            let Ok(Some(((inside, frames), frame))) = timeout(FRAME_PATIENCE, look).await else { continue };
            areas.extend((!inside.is_empty()).then_some(area));
            waiting.extend(frames.into_iter().map(|(owner, _)| (frame.clone(), owner, area)));
        }
        Ok(areas)
    }

    /// The control at a point, or without one the focused element. `for_text` takes the innermost element instead, with
    /// a selector that does not depend on what it says.
    pub async fn element(&self, mut point: Option<Point>, for_text: bool) -> Result<Element> {
        let (mut home, mut path) = (Frame::default(), String::new());
        loop {
            let method = if point.is_some() { "element_at" } else { "focused" };
            let found: Element = self.ask(&home, method, json!({ "point": point, "for_text": for_text })).await?;
            path += &found.selector;
            let Some(corner) = found.frame.filter(|_| home.0.len() < MAX_FRAMES) else {
                return Ok(Element { selector: path, home, point, ..found });
            };
            home = self.guarded(GRACE, self.driver.enter(&home, found.handle)).await?;
            point = point.map(|Point { x, y }| Point { x: x - corner.x, y: y - corner.y });
            path += " >> ";
        }
    }

    /// What a field holds now. `None` if it is gone.
    pub async fn value_of(&self, field: &Element) -> Option<String> {
        self.ask(&field.home, "typed_value", json!({ "handle": field.handle })).await.ok()?
    }

    pub async fn wheel(&self, at: Point, by: Point) -> Result<()> {
        let under = self.element(Some(at), true).await?;
        self.ask::<Value>(&under.home, "wheel", json!({ "point": under.point, "by": by })).await.map(drop)
    }

    pub async fn gesture(&self, gesture: Gesture<'_>) -> Result<()> {
        let button = Button::Left;
        let events = match gesture {
            Gesture::Drag(from, to) => return self.deliver(self.driver.drag(from, to)).await,
            Gesture::Move(at) => vec![Input::Move(at)],
            Gesture::Click(at, count, held) => {
                holding(held, [Input::Move(at), Input::Down { at, button, count }, Input::Up { at, button, count }])
            }
            Gesture::Press(chord) => chord_events(chord),
            Gesture::Text(text) => match text.parse().ok().map(Key::typing).filter(|key| !key.code.is_empty()) {
                Some(key) => stroke(key).into(),
                None => vec![Input::Text(text.into())],
            },
        };
        self.deliver(self.driver.input(&Frame::default(), &events)).await
    }
}
