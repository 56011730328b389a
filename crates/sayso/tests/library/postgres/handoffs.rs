//! A handoff that is presented to two nodes.

use sayso::Code;
use sayso::handoff::{Claims, Envelope, SigningKey};

use super::fixture::Fixture;
use crate::handoffs::{AUDIENCE, claims, ring};
use crate::support::START;

#[tokio::test(flavor = "multi_thread")]
async fn two_nodes_share_one_key_and_accept_a_handoff_once_between_them() {
    let fixture = Fixture::new().await;
    let node = async || fixture.builder().await.clock(|| START).build().await.unwrap();
    let (one, two) = (node().await.agent("receiver"), node().await.agent("receiver"));
    let (first, second) = tokio::join!(one.handoff_keys(), two.handoff_keys());
    assert_eq!(first.unwrap()[0].to_jwk(), second.unwrap()[0].to_jwk());

    let key = SigningKey::hs256("shared", &[3; 32]).unwrap();
    let ring = ring(&key);
    for round in 0..20 {
        let claims = Claims { nonce: round.to_string(), ..claims() };
        let envelope = Envelope::dangerously_sign(&claims, &key).await.unwrap();
        let both = tokio::join!(
            one.accept_handoff(&envelope, AUDIENCE, &ring),
            two.accept_handoff(&envelope, AUDIENCE, &ring)
        );
        let refused: Vec<_> =
            [both.0, both.1].into_iter().filter_map(|one| Some(one.err()?.code())).collect();
        assert_eq!(refused, [Code::HandoffReplayed]);
    }
}
