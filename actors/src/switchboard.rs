//! Starts actors for those who cannot: rmcp's tasks, and the HTTP server's threads.

use actix::{Actor, Context, Handler, Message, Supervised};

pub struct Switchboard;

#[derive(Message)]
#[rtype(result = "()")]
pub struct OnActorThread(pub Box<dyn FnOnce() + Send>);

impl Actor for Switchboard {
    type Context = Context<Self>;
}

impl Supervised for Switchboard {}

impl Handler<OnActorThread> for Switchboard {
    type Result = ();

    fn handle(&mut self, OnActorThread(start): OnActorThread, _: &mut Context<Self>) {
        start();
    }
}
