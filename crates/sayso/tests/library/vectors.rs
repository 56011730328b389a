//! The digests that `@absolutejs/agency` gives, from `agency.json` in the folder `SAYSO_VECTORS`.

use sayso::policy::json;
use sayso::{Action, ActionRequest, Actor, Report, Sayso, digest};
use serde_json::{Value, json};

use crate::support::{START, folder_in};

fn cases(section: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(folder_in("SAYSO_VECTORS").join("agency.json")).unwrap();
    let cases = serde_json::from_str::<Value>(&text).unwrap()[section].as_array().unwrap().clone();
    assert!(!cases.is_empty());
    cases
}

fn action(case: &Value) -> Action {
    let mut request = case["request"].clone();
    let actor: Actor =
        serde_json::from_value(request.as_object_mut().unwrap().remove("actor").unwrap()).unwrap();
    Action::new(actor, serde_json::from_value(request).unwrap(), START).unwrap()
}

#[test]
#[ignore = "needs SAYSO_VECTORS"]
fn the_canonical_form_is_agencys_where_that_follows_rfc_8785() {
    for case in cases("canonical") {
        let (name, text) = (&case["name"], case["input_json"].as_str().unwrap());
        if let Some(code) = case["contract"].as_str() {
            assert!(json::parse(text.as_bytes()).is_err(), "{name}");
            assert_eq!(
                digest::of(&serde_json::from_str(text).unwrap()).unwrap_err().code().to_string(),
                code
            );
            continue;
        }
        let keys = if case["same_as_rfc8785"] == true {
            ["canonical", "digest"]
        } else {
            ["rfc8785", "rfc8785_digest"]
        };
        let value = json::parse(text.as_bytes()).unwrap();
        assert_eq!(digest::canonical(&value).unwrap(), case[keys[0]], "{name}");
        assert_eq!(digest::of(&value).unwrap(), case[keys[1]], "{name}");
    }
}

#[test]
#[ignore = "needs SAYSO_VECTORS"]
fn a_binding_is_agencys_with_context_and_details_added() {
    for case in cases("bindings") {
        let (name, action) = (&case["name"], action(&case));
        assert_eq!(
            json!([action.action_id, action.input_digest]),
            json!([case["actionId"], case["inputDigest"]])
        );
        let mut bound: Value = serde_json::from_str(case["canonical"].as_str().unwrap()).unwrap();
        assert_eq!(digest::of(&bound).unwrap(), case["bindingDigest"], "{name}");
        for key in ["context", "authorizationDetails"] {
            if let Some(added) = case["request"].get(key) {
                bound[key] = added.clone();
            }
        }
        assert_eq!(action.binding_digest().unwrap(), digest::of(&bound).unwrap(), "{name}");
    }
}

#[tokio::test]
#[ignore = "needs SAYSO_VECTORS"]
async fn a_simulation_is_agencys_but_has_the_real_id_when_there_is_a_key() {
    let sayso = Sayso::in_memory(sayso::dangerously_allow_all).await.unwrap();
    for mut case in cases("simulate") {
        let keyed = action(&case);
        let real = cases("bindings").into_iter().find(|real| real["request"] == case["request"]).unwrap();
        assert_eq!(keyed.clone().simulated().unwrap().binding_digest().unwrap(), real["bindingDigest"]);

        let agencys =
            Action { action_id: format!("sim_{}", digest::of(&case["request"]).unwrap()), ..keyed.clone() };
        assert_eq!(agencys.action_id, case["actionId"]);
        assert_eq!(agencys.binding_digest().unwrap(), case["bindingDigest"]);

        let request = ActionRequest { expires_at: None, ..keyed.request };
        let simulation = sayso.agent(&keyed.actor.agent_id).simulate(request).await.unwrap();
        assert_eq!(simulation.action.action_id, real["actionId"]);
        assert_eq!(
            json!([simulation.would_execute, simulation.dry_run]),
            json!([case["wouldExecute"], case["dryRun"]])
        );

        case["request"].as_object_mut().unwrap().remove("idempotencyKey");
        let unkeyed = action(&case).simulated().unwrap();
        assert_eq!(unkeyed.action_id, format!("sim_{}", digest::of(&case["request"]).unwrap()));
    }
}

#[test]
#[ignore = "needs SAYSO_VECTORS"]
fn result_digests_are_agencys() {
    for case in cases("result_digests") {
        let reported = case.get("result").map(|result| Report::succeeded(result).result_digest.unwrap());
        assert_eq!(reported.unwrap_or_else(digest::of_nothing), case["resultDigest"], "{}", case["name"]);
    }
}
