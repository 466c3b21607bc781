//! The recipes in `examples/recipes` that can run here.

use crate::program::{Ended, PROGRAM, Site, in_repository, lines, path_with_program};

async fn follow(site: &Site, interpreter: &str, recipe: &str, argument: &str) -> Ended {
    let mut command = site.command_of(interpreter);
    Ended::of(
        command
            .env("PATH", path_with_program())
            .arg(in_repository("examples/recipes").join(recipe))
            .arg(argument)
            .spawn()
            .unwrap(),
    )
    .await
}

#[tokio::test]
async fn a_recipe_fails_with_the_reason_only_when_a_person_is_needed() {
    for (interpreter, recipe, argument, good_day) in [
        ("sh", "cron.sh", ".", ""),
        ("python3", "after_spark.py", "report-fanout.json", "Generation 1 has 9 reports.\n"),
    ] {
        let site = Site::standard();
        site.write("report-fanout.json", "{}");
        site.deliver(&[&lines(0..9)]);
        let ended = follow(&site, interpreter, recipe, argument).await;
        assert_eq!((ended.code, &*ended.out), (Some(0), good_day), "{ended:?}");
        site.deliver(&[&lines(0..1)]);
        let ended = follow(&site, interpreter, recipe, argument).await;
        assert!(ended.code == Some(1) && format!("{ended:?}").contains("approve 2"), "{ended:?}");
    }
}

#[tokio::test]
#[ignore = "needs duckdb"]
async fn a_join_of_two_tables_is_published_through_duckdb() {
    let site = Site::new().set("Source", "joined.parquet").set("NameTemplate", "{sku}.json");
    site.write("products.csv", "sku,title\n007,Lamp\n8,Rug\n");
    site.write("stock.csv", "sku,count\n007,3\n");
    let ended = follow(&site, "sh", "join.sh", ".").await;
    assert_eq!(ended.code, Some(0), "{ended:?}");
    assert_eq!(site.read("out/007.json"), r#"{"sku":"007","title":"Lamp","in_stock":3}"#);
    assert_eq!(site.ids(), ["007", "8"]);
}

#[tokio::test]
async fn the_step_after_spark_fails_while_the_newest_folder_is_not_ready() {
    let site = Site::standard().set("Source", "in/*");
    for (name, text) in [
        ("report-fanout.json", "{}"),
        ("in/01/part-0.json", &lines(0..3)),
        ("in/01/_SUCCESS", ""),
        ("in/02/part-0.json", &lines(0..4)),
        ("in/logs/a.log", ""),
    ] {
        site.write(name, text);
    }
    for _ in ["published", "upToDate"] {
        let ended = follow(&site, "python3", "after_spark.py", "report-fanout.json").await;
        assert!(ended.code == Some(1) && ended.log.contains("in/02/ has held 1 part"), "{ended:?}");
    }
    for command in ["run", "run --dry-run", "status"] {
        assert!(site.exits(0, command).await.out.contains("Warning: newer data is not ready"), "{command}");
    }
    site.write("in/02/_SUCCESS", "");
    assert_eq!(
        follow(&site, "python3", "after_spark.py", "report-fanout.json").await.out,
        "Generation 2 has 4 reports.\n"
    );
}

#[cfg(unix)]
#[tokio::test]
async fn cron_finds_the_program_in_the_home_folder_and_tells_of_a_failed_notice() {
    let site = Site::standard().set("NotifyUrl", "http://127.0.0.1:9/");
    site.write(".local/bin/other", "");
    std::os::unix::fs::symlink(PROGRAM, site.path(".local/bin/report-fanout")).unwrap();
    site.deliver(&[&lines(0..3)]);
    let mut cron = site.command_of("/bin/sh");
    cron.env("HOME", site.path("")).arg(in_repository("examples/recipes/cron.sh")).arg(".");
    let ended = Ended::of(cron.spawn().unwrap()).await;
    assert!(ended.code == Some(1) && ended.out.contains("NotifyUrl was not told"), "{ended:?}");
    assert_eq!(site.ids().len(), 3);
}
