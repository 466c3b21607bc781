//! No link is dead and none shows what is hidden, over random tables and endpoints.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::*;

/// The names that rows may lack, each with the member that it is made of.
const TARGETS: [(&str, &str); 3] =
    [("alias/{alias}.json", "alias"), ("kind/{kind|url}/{#page}.json", "kind"), ("tag/{tags|each}.json", "tags")];

struct Case {
    rows: Vec<Value>,
    /// Whether each target has only the rows that are on sale.
    wants_sale: [bool; 3],
    endpoints: Value,
}

impl Case {
    fn draw(random: &mut fastrand::Rng) -> Self {
        let rows = Vec::from_iter((0..random.usize(2..14)).map(|n| {
            let kind = random.choice([json!("Thé vert"), json!("the vert!"), json!("a b"), json!("?"), Value::Null]);
            let tags = Vec::from_iter((0..random.usize(..3)).filter_map(|_| random.choice(["x", "50%", "y z"])));
            let alias = random.bool().then(|| format!("secret{n}_"));
            json!({ "id": format!("row{n}_"), "kind": kind, "tags": tags, "alias": alias, "sale": random.bool() })
        }));
        let links = Value::from_iter(TARGETS.map(|(name, member)| (format!("{member}Url"), name)));
        let wants_sale = [(); 3].map(|()| random.bool());
        let [alias, kind, tag] = wants_sale.map(|wants| wants.then(|| json!({ "sale": true })));
        let wrap = random
            .bool()
            .then(|| json!({ "next": "#next", "previous": "#previous", "kind": "{kind}", "items": "#items" }));
        let endpoints = json!([
            { "Name": "row/{id}.json", "Links": links },
            { "Name": TARGETS[0].0, "Optional": true, "Where": alias, "Links": { "url": "row/{id}.json" } },
            { "Name": TARGETS[1].0, "PageSize": random.usize(1..4), "Where": kind, "Wrap": wrap, "Links": links },
            { "Name": TARGETS[2].0, "SortBy": "-id", "Limit": random.bool().then_some(1), "Where": tag },
            { "Name": "kinds.json", "GroupBy": "kind", "Links": { "url": TARGETS[1].0 } },
            { "Name": "tags.json", "GroupBy": "tags|each", "Links": { "url": TARGETS[2].0 } },
        ]);
        Self { rows, wants_sale, endpoints }
    }

    /// The model of whether a row is in a target.
    fn is_in(&self, row: &Value, target: usize) -> bool {
        let value = &row[TARGETS[target].1];
        !(value.is_null() || *value == "?" || *value == json!([])) && (row["sale"] == true || !self.wants_sale[target])
    }

    fn check(&self, served: &BTreeMap<String, String>) {
        for link in served.values().flat_map(|body| body.split('"')).filter_map(|text| text.strip_prefix('/')) {
            assert!(
                served.contains_key(&*percent_encoding::percent_decode_str(link).decode_utf8_lossy()),
                "{link} is dead"
            );
        }
        let report = |name: &str| serde_json::from_str::<Value>(&served[name]).unwrap();
        for row in &self.rows {
            let body = report(&format!("row/{}.json", row["id"].as_str().unwrap()));
            assert_eq!(
                TARGETS.map(|(_, member)| body.get(format!("{member}Url")).is_some()),
                [0, 1, 2].map(|at| self.is_in(row, at)),
                "{row}"
            );
        }
        let kinds = BTreeSet::from_iter(self.rows.iter().filter_map(|row| row["kind"].as_str()));
        let wanted = kinds.into_iter().map(|kind| {
            let rows = Vec::from_iter(self.rows.iter().filter(|row| row["kind"] == kind));
            json!([kind, rows.len(), rows.iter().any(|row| self.is_in(row, 1))])
        });
        let groups = report("kinds.json");
        let found =
            groups.as_array().unwrap().iter().map(|it| json!([it["kind"], it["count"], it.get("url").is_some()]));
        assert_eq!(Vec::from_iter(found), Vec::from_iter(wanted));
    }
}

#[tokio::test(start_paused = true)]
async fn links_follow_the_model_before_and_after_a_row_and_a_member_are_hidden() {
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut case = Case::draw(&mut random);
        let mut site = Site::new(memory(), memory(), &[("Endpoints", &case.endpoints.to_string())]);
        site.publish(&String::from_iter(case.rows.iter().map(|row| format!("{row}\n")))).await;
        case.check(&site.served().await);

        let gone = random.usize(..case.rows.len());
        let name = format!("row/row{gone}_.json");
        Box::pin(crate::runtime::withdraw::withdraw(&site.job, &[name], &CancellationToken::new())).await.unwrap();
        case.rows.remove(gone);
        let served = site.served().await;
        case.check(&served);
        assert!(
            !format!("{served:?}").contains(&format!("row{gone}_"))
                && !format!("{served:?}").contains(&format!("secret{gone}_"))
        );

        Arc::get_mut(&mut site.job).unwrap().settings.rules.shaping.selection.exclude = vec!["alias".into()];
        site.source.delete("_SUCCESS", &Default::default()).await.unwrap();
        site.run(Verdict::Published).await;
        assert!(site.served().await.values().all(|body| !body.contains("secret")), "seed {seed}");
    }
}
