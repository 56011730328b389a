//! Passing requests on to another gateway, which does the guarding.

use super::refusal::Refusal;
use super::{Answer, Request, Session};
use crate::headers::Mirror;
use crate::message::{CALL, INITIALIZE, LISTEN};
use crate::upstream::Failure;

impl Session {
    pub(super) async fn bridge(&self, request: &mut Request) -> Answer {
        let (method, as_result) = (request.message.method.clone(), request.takes_tool_error());
        if request.is_modern && method == CALL {
            let name = request.message.params.get::<String>("name").unwrap_or_default();
            if let Ok(Some(tool)) = self.tool(&name, request).await {
                Mirror::of_arguments(&request.message, tool.definition.schema()).write(&mut request.headers);
            }
        }
        // The other gateway may be holding the call, and learns that the client has gone by the hang-up.
        let gone = request.origin.gone.clone();
        let outcome = gone.run_until_cancelled(self.forward(request)).await;
        let mut response = match outcome.unwrap_or_else(|| Err(Failure::Lost("the client has gone".into()))) {
            Ok(response) => response,
            Err(failure) if method != CALL => return Err(self.failed(&failure)),
            Err(failure @ Failure::Lost(_)) => {
                return Refusal::lost(&self.failed(&failure)).answer(as_result, request.is_modern);
            }
            Err(failure) => {
                return Refusal::unsent(&self.failed(&failure)).answer(as_result, request.is_modern);
            }
        };
        if method == LISTEN {
            request.end_subscription(&mut response);
        }
        if let Some(version) =
            (method == INITIALIZE).then(|| response.result()?.get("protocolVersion")).flatten()
        {
            _ = self.version.set(version);
        }
        Ok(response)
    }
}
