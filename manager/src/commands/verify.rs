//! VERIFY and CUTOVER, which run as jobs, and WAIT, which only watches.

use ogg_load::job::{Finished, Task};

use super::replication::automatic::run_after_own_loads;
use super::{Context, jobs, replication};
use crate::error::{Error, Result};
use crate::{Reply, VerifyAction, VerifyRequest};

pub fn carry_out(context: &Context, request: VerifyRequest) -> Result<Reply> {
    let replicat = jobs::replicat_named(&context.home, &request.name)?;

    let (timeout, task) = match request.action {
        VerifyAction::Verify(options) => (options.timeout, Task::Verify(options)),
        VerifyAction::Cutover(options) => (options.timeout, Task::Cutover(options)),
        VerifyAction::Reverse(options) => {
            let (timeout, task) = (options.timeout, Task::Cutover(options));
            let cut_over = || match run_after_own_loads(context, &replicat, &task, timeout)? {
                Finished::CutOver(answer) => Ok(answer),
                _ => Err(Error::Bug),
            };
            return replication::reverse(context, &request.name, cut_over).map(Reply::CutOver);
        }
        VerifyAction::Wait { timeout } => {
            let waited =
                ogg_load::verify::wait(&context.home, &replicat, timeout, || context.go_on());
            return waited.map(Reply::Waited);
        }
    };

    match run_after_own_loads(context, &replicat, &task, timeout)? {
        Finished::Verified(verified) => Ok(Reply::Verified(verified)),
        Finished::CutOver(answer) => Ok(Reply::CutOver(answer)),
        _ => Err(Error::Bug),
    }
}
