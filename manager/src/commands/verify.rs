//! VERIFY and CUTOVER, which run as jobs, and WAIT, which only watches.

use ogg_load::job::{Finished, Task};

use super::{Context, jobs};
use crate::error::{Error, Result};
use crate::{Reply, VerifyAction, VerifyRequest};

pub fn carry_out(context: &Context, request: VerifyRequest) -> Result<Reply> {
    let replicat = jobs::replicat_named(&context.home, &request.name)?;

    let task = match request.action {
        VerifyAction::Verify(options) => Task::Verify(options),
        VerifyAction::Cutover(options) => Task::Cutover(options),
        VerifyAction::Wait { timeout } => {
            let waited =
                ogg_load::verify::wait(&context.home, &replicat, timeout, || context.go_on());
            return waited.map(Reply::Waited);
        }
    };

    match jobs::run(context, &replicat, task)? {
        Finished::Verified(verified) => Ok(Reply::Verified(verified)),
        Finished::CutOver(answer) => Ok(Reply::CutOver(answer)),
        _ => Err(Error::Bug),
    }
}
