//! Clicking, hovering, dragging and scrolling.

use rehearse_lang::Button;
use rehearse_lang::keys::Modifier;
use serde::Deserialize;
use serde_json::{Value, json};

use super::locate::{Budget, Found, Operation, Verdict, op};
use super::{Page, Target, parse};
use crate::{BrowserError, Frame, Handle, Input, Point, Result, Unmet};

#[derive(Clone, Debug)]
pub struct ClickOptions {
    pub button: Button,
    pub count: u16,
    pub modifiers: Vec<Modifier>,
    pub offset: Option<Point>,
}

impl Default for ClickOptions {
    fn default() -> Self {
        Self { button: Button::Left, count: 1, modifiers: Vec::new(), offset: None }
    }
}

impl ClickOptions {
    pub(super) fn events(&self, at: Point) -> Vec<Input> {
        let Self { button, .. } = *self;
        let clicks =
            (1..=self.count).flat_map(|count| [Input::Down { at, button, count }, Input::Up { at, button, count }]);
        super::forms::holding(&self.modifiers, [Input::Move(at)].into_iter().chain(clicks))
    }
}

#[derive(Clone, Copy, Deserialize)]
pub(super) struct Aim {
    pub point: Point,
    pub handle: Handle,
    /// The document is young enough that its scripts may still be starting.
    is_new: bool,
}

pub(super) fn point_op(offset: Option<Point>, press: bool) -> Operation {
    op("point", json!({ "offset": offset, "scroll": true, "press": press }))
}

impl Page {
    /// Waits until the mouse can reach the target, and says where that is in the tab. `None`: the operation sees no need.
    pub(super) async fn aim(
        &mut self,
        target: Target<'_>,
        operation: &Operation,
        budget: &mut Budget,
    ) -> Result<Found<Option<Aim>>> {
        let mut is_hydrated = false;
        loop {
            let mut found: Found<Option<Aim>> = self.until(Some(target.selector), operation, budget).await?;
            let Some(aim) = &mut found.value else { return Ok(found) };
            // Hydration may move or replace the element, so after a wait it is looked for again.
            if aim.is_new
                && !std::mem::replace(&mut is_hydrated, true)
                && self.await_hydration(&found.frame, Some(aim.point)).await?
            {
                continue;
            }
            match self.lift(&found.frame, aim.point).await {
                Ok(Ok(_)) if self.tab(|tab| tab.navigation.is_some()) => budget.pause("the page is navigating").await?,
                Ok(Ok(point)) => {
                    aim.point = point;
                    return Ok(found);
                }
                Ok(Err(unmet)) => budget.pause(unmet.why).await?,
                Err(BrowserError::Gone) => budget.pause("the page is navigating").await?,
                Err(other) => return Err(other),
            }
        }
    }

    pub(super) async fn lift(&self, frame: &Frame, mut point: Point) -> Result<Result<Point, Unmet>> {
        for (parent, owner) in frame.owners() {
            match self.ask(&parent, "lift", json!({ "owner": owner, "point": point })).await? {
                Verdict::Ok(lifted) => point = parse("lift", serde_json::from_str(lifted.get()))?,
                Verdict::Wait(unmet) => return Ok(Err(unmet)),
                _ => return Err(BrowserError::Gone),
            }
        }
        Ok(Ok(point))
    }

    pub(super) async fn point_at(&mut self, target: Target<'_>, operation: &Operation) -> Result<Found<Point>> {
        let Found { frame, value, description } = self.aim(target, operation, &mut Budget::new(target.timeout)).await?;
        Ok(Found { frame, value: value.ok_or(BrowserError::Gone)?.point, description })
    }

    /// Clicks where `operation` aims. A click is repeated only when the page says that it did not get through.
    pub(super) async fn press_on(
        &mut self,
        target: Target<'_>,
        operation: &Operation,
        how: &ClickOptions,
    ) -> Result<Found<Option<Aim>>> {
        let mut budget = Budget::new(target.timeout);
        loop {
            let found = self.aim(target, operation, &mut budget).await?;
            let Some(aim) = found.value else { return Ok(found) };
            match self.send_click(&found.frame, aim.point, how).await? {
                Some(obstacle) => budget.pause(obstacle).await?,
                None => return Ok(found),
            }
        }
    }

    /// Clicks at `point` of the tab, for an element in `frame`. Returns why the click did not reach it, if it did not.
    pub(super) async fn send_click(
        &mut self,
        frame: &Frame,
        point: Point,
        how: &ClickOptions,
    ) -> Result<Option<String>> {
        self.deliver(self.driver.input(&self.addressed, &how.events(point))).await?;
        Ok(self.yield_in::<Option<String>>(frame, "click_outcome", json!({})).await?.flatten())
    }

    pub async fn click(&mut self, target: Target<'_>, how: &ClickOptions) -> Result<()> {
        self.begin_action().await?;
        let found = self.press_on(target, &point_op(how.offset, true), how).await?;
        self.record_target(target.selector, found.description);
        self.await_arrival().await
    }

    /// Clicks by script, whether or not a user could.
    pub async fn force_click(&mut self, target: Target<'_>) -> Result<()> {
        self.begin_action().await?;
        let found = self.find::<Handle>(target, op("hold", json!({}))).await?;
        self.yield_in::<Value>(&found.frame, "force_click", json!({ "handle": found.value })).await?;
        self.end_action().await
    }

    pub async fn hover(&mut self, target: Target<'_>, offset: Option<Point>) -> Result<()> {
        self.begin_action().await?;
        let found = self.point_at(target, &point_op(offset, false)).await?;
        self.record_target(target.selector, found.description);
        self.deliver(self.driver.input(&self.addressed, &[Input::Move(found.value)])).await?;
        self.end_action().await
    }

    pub async fn drag(&mut self, source: Target<'_>, destination: Target<'_>) -> Result<()> {
        self.begin_action().await?;
        self.point_at(destination, &point_op(None, false)).await?;
        let from = self.point_at(source, &point_op(None, false)).await?;
        // Scrolling now would move the source from under the mouse.
        let to = self
            .point_at(destination, &op("point", json!({ "offset": null, "scroll": false, "press": false })))
            .await?;
        self.record_target(source.selector, from.description);
        self.record_target(destination.selector, to.description);
        self.deliver(self.driver.drag(from.value, to.value)).await?;
        self.end_action().await
    }

    /// Scrolls the target into view, and then the box around it, or the page, by `by`.
    pub async fn scroll(&mut self, target: Option<Target<'_>>, by: Point) -> Result<()> {
        self.begin_action().await?;
        let (frame, handle) = match target {
            Some(target) => self
                .find::<Handle>(target, op("hold", json!({})))
                .await
                .map(|found| (found.frame, Some(found.value)))?,
            None => (self.frame.clone(), None),
        };
        self.yield_in::<()>(&frame, "scroll", json!({ "handle": handle, "x": by.x, "y": by.y })).await?;
        // Scroll listeners and intersection observers run with the next frame.
        self.yield_in::<()>(&frame, "drawn", json!({})).await.map(drop)
    }
}
