//! The course of a task: each sentence in turn, a model or a question for what is not understood, and a check at the end.

use std::collections::VecDeque;

use rehearse_lang::english::{self, check_of};
use rehearse_outside::hosted::{HistoryItem, Interaction, State};
use rehearse_outside::model::Model;
use rehearse_runner::Failure;
use rehearse_runner::explore::Program;
use serde_json::{Value, json};

use super::pilot::Landing;
use super::task::{Stop, Task};

const HOW_TO_ANSWER: &str =
    "Answer with plain-English steps such as `Click the Save button`, or I.* code; or with `retry` or `skip`.";

/// A sentence, and its steps if it is understood.
struct Instruction(String, Option<Vec<Value>>);

/// Sentences in a row that are not understood make one goal.
fn instructions(text: &str) -> VecDeque<Instruction> {
    let mut all = VecDeque::new();
    for sentence in english::sentences(text) {
        match (english::lower(sentence), all.back_mut()) {
            (None, Some(Instruction(goal, None))) => *goal += &format!("\n{sentence}"),
            (steps, _) => all.push_back(Instruction(sentence.into(), steps)),
        }
    }
    all
}

impl Task {
    pub(super) async fn work(&mut self) -> Result<(), Stop> {
        self.starting.clone().ready().await.map_err(|error| Stop::Failed(error.to_string()))?;
        self.publish(State::Running);
        self.set_up().await?;
        if !self.is_automated {
            loop {
                let message = self.wait(State::Idle).await?;
                self.answer(&message, false).await?;
            }
        }
        let mut rest = instructions(&self.text);
        while let Some(instruction) = rest.pop_front() {
            self.hold_if_paused().await?;
            let has_check = |it: &Instruction| it.1.iter().flatten().any(|step| check_of(step).is_some());
            self.carry_out(instruction, !rest.iter().any(has_check)).await?;
        }
        while !self.is_proved {
            let answer = self.ask("No check after the last action has shown that this worked. What should be verified? Answer with any steps that are left and a check, such as `Verify that 'Saved' is shown`.").await?;
            self.answer(&answer, true).await?;
        }
        Ok(())
    }

    async fn set_up(&mut self) -> Result<(), Stop> {
        let steps = std::mem::take(&mut self.prelude);
        let file = match self.dependency {
            Some(_) => Some(
                self.service
                    .validate(json!({ "steps": steps }).to_string(), None)
                    .await?
                    .map_err(|it| Stop::Failed(it.to_string()))?,
            ),
            None => None,
        };
        let failure = self.perform(Program::Steps(steps, file)).await?;
        (self.is_proved, self.evidence) = (false, Vec::new());
        match failure {
            Some(failure) if self.is_automated => {
                Err(Stop::Failed(format!("The dependency, login or first page failed:\n{failure}")))
            }
            failure => {
                self.session.data.history[0].error = failure.map(|failure| failure.to_string());
                Ok(())
            }
        }
    }

    /// `is_last_chance` says that no check follows it.
    async fn carry_out(
        &mut self,
        Instruction(sentence, mut steps): Instruction,
        is_last_chance: bool,
    ) -> Result<(), Stop> {
        let is_check = english::is_a_check(&sentence);
        'attempt: loop {
            let mut problem = match &mut steps {
                Some(steps) => match self.perform_each(steps).await? {
                    None => return Ok(()),
                    Some((failure, true)) if failure.is_false() => {
                        return Err(Stop::Failed(format!("\"{sentence}\" does not hold.\n{failure}")));
                    }
                    Some((failure, _)) => format!("\"{sentence}\" could not be done.\n{failure}"),
                },
                None => match self.delegate(&sentence, is_check || is_last_chance).await? {
                    Landing::Done => return Ok(()),
                    Landing::Failed(why) => return Err(Stop::Failed(why)),
                    Landing::Stuck(why) => why,
                },
            };
            loop {
                let answer = self.ask(&format!("{problem}\n{HOW_TO_ANSWER}")).await?;
                match answer.trim().trim_end_matches('.').to_lowercase().as_str() {
                    "retry" => continue 'attempt,
                    "skip" => {
                        self.skipped.push(sentence);
                        self.is_proved = false;
                        return Ok(());
                    }
                    _ => {}
                }
                // The answer stands for the step that failed. Those after it in its sentence are still owed.
                let owed = steps.as_ref().map_or(0, |steps| steps.len() - 1);
                let was_a_check = steps.as_ref().map_or(is_check, |steps| check_of(&steps[0]).is_some());
                self.is_proved &= !was_a_check;
                let goal = if steps.is_none() { format!("{sentence}\nThe user adds: ") } else { String::new() };
                match self.answer_towards(&goal, &answer, was_a_check).await? {
                    Some(failed) => problem = failed,
                    None if was_a_check && !self.is_proved => {
                        problem = format!("\"{sentence}\" needs a check, such as `Verify that 'Saved' is shown`.")
                    }
                    None if owed == 0 => return Ok(()),
                    None => {
                        steps.iter_mut().for_each(|steps| drop(steps.remove(0)));
                        continue 'attempt;
                    }
                }
            }
        }
    }

    /// Leaves the step that failed, and those after it. Says whether that step is a check.
    async fn perform_each(&mut self, steps: &mut Vec<Value>) -> Result<Option<(Box<Failure>, bool)>, Stop> {
        while let Some(step) = steps.first() {
            if let Some(failure) = self.perform(Program::Steps(vec![step.clone()], None)).await? {
                return Ok(Some((failure, check_of(step).is_some())));
            }
            steps.remove(0);
        }
        Ok(None)
    }

    async fn delegate(&mut self, goal: &str, must_prove: bool) -> Result<Landing, Stop> {
        let _lease = self.service.borrow(Some(self.id)).await?;
        self.is_proved = false;
        match Model::of(&self.settings) {
            Ok(Some(model)) => self.fly(&model, goal, must_prove).await,
            Ok(None) => Ok(Landing::Stuck(format!(
                "\"{goal}\" is not a step that is understood without a model. Which steps does it stand for?"
            ))),
            Err(error) => Ok(Landing::Stuck(format!("\"{goal}\" needs the model, but {error}."))),
        }
    }

    async fn answer(&mut self, message: &str, must_prove: bool) -> Result<Option<String>, Stop> {
        self.answer_towards("", message, must_prove).await
    }

    /// Carries out a message, and says what went wrong. The model, if it is needed, is told `goal` and the message.
    async fn answer_towards(&mut self, goal: &str, message: &str, must_prove: bool) -> Result<Option<String>, Stop> {
        let is_code =
            message.split("I.").skip(1).any(|rest| rest.trim_start_matches(char::is_alphanumeric).starts_with('('));
        let text = if is_code { message.into() } else { self.service.without_passwords(message)? };
        // Code may spell out a password, which is known for one only once it has been typed.
        let shown = if is_code { "(code)".into() } else { text.clone() };
        self.session.data.history.push(HistoryItem {
            task: shown,
            status: "in_progress".into(),
            ..HistoryItem::default()
        });
        let program = if is_code {
            Some(Program::Code(text.clone()))
        } else {
            english::lower_all(&text).map(|steps| Program::Steps(steps, None))
        };
        let problem = match program {
            Some(program) => self.perform(program).await?.map(|failure| failure.to_string()),
            None => match self.delegate(&format!("{goal}{text}"), must_prove).await? {
                Landing::Done => None,
                Landing::Failed(why) | Landing::Stuck(why) => Some(why),
            },
        };
        if let Some(item) = self.session.data.history.last_mut() {
            (item.status, item.error) =
                (if problem.is_some() { "failed" } else { "completed" }.into(), problem.clone());
        }
        Ok(problem)
    }

    /// Between two steps: if a pause was asked for, waits for the word to go on, or for steps to do first.
    pub(super) async fn hold_if_paused(&mut self) -> Result<(), Stop> {
        // Only a pause is sent to an automated session that is working, but a second answer may have raced the first.
        let Some((Interaction::Pause, taken)) = self.is_automated.then(|| self.inbox.try_recv().ok()).flatten() else {
            return Ok(());
        };
        self.publish(State::Paused);
        let _ = taken.send(());
        loop {
            let message = self.wait(State::Paused).await?;
            if ["continue", "resume", "go on"].contains(&message.trim().trim_end_matches('.').to_lowercase().as_str()) {
                return Ok(());
            }
            Box::pin(self.answer(&message, false)).await?;
        }
    }
}
