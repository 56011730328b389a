//! Access tokens across nodes.

use sayso::oauth::Wanted;
use sayso::{Code, Rotation, TokenKind};

use super::fixture::Fixture;
use crate::support::code;

#[tokio::test]
async fn a_token_works_on_every_node_at_once_and_ends_on_every_node_at_once() {
    let fixture = Fixture::new().await;
    let [first, second] = fixture.nodes().await;
    for event in ["revoke", "rotate the secret", "kill", "revoke the signing key"] {
        let secret = first.admin().rotate_token("bot", TokenKind::ClientSecret).await.unwrap().secret;
        let token =
            first.client("bot", &secret).await.unwrap().access_token(&Wanted::default()).await.unwrap();
        let bot = second.authenticate(&token.secret).await.unwrap();
        bot.require_standing().unwrap();
        let admin = first.admin();
        match event {
            "revoke" => admin.revoke_presented(&token.secret).await.unwrap(),
            "rotate the secret" => drop(admin.rotate_token("bot", TokenKind::ClientSecret).await.unwrap()),
            "kill" => drop((admin.kill("bot", "").await.unwrap(), admin.restore("bot", "").await.unwrap())),
            _ => drop(
                admin.rotate_signing_key(Rotation { revoke: true, ..Rotation::default() }).await.unwrap(),
            ),
        }
        assert_eq!(code(bot.require_standing()), Code::InvalidToken, "{event}");
        assert_eq!(code(second.authenticate(&token.secret).await), Code::InvalidToken, "{event}");
    }
    assert_eq!(second.metrics().await.signature_checks, 4);
}
