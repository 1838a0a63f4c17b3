//! Files, as GraphWalker reads them.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn read(text: &str) -> Result<Value, String> {
    let document = Document::stored(&Names::default(), text).map_err(|why| why.sentence())?;
    Ok(document.facts().graph.parse::<Value>().unwrap()["models"][0].take())
}

fn node(id: &str, label: &str) -> String {
    format!(
        r#"<node id="{id}"><data key="d"><y:ShapeNode><y:NodeLabel>{label}<y:LabelModel/></y:NodeLabel></y:ShapeNode></data></node>"#
    )
}

fn edge(id: &str, from: &str, to: &str, label: &str) -> String {
    format!(
        r#"<edge id="{id}" source="{from}" target="{to}"><data key="d"><y:ArcEdge><y:EdgeLabel>{label}</y:EdgeLabel></y:ArcEdge></data></edge>"#
    )
}

fn drawing(parts: &[String]) -> String {
    format!("<graphml><graph>{}</graph></graphml>", parts.concat())
}

fn findings(models: &[Value]) -> crate::Findings {
    check(&Graph::new(document(models)).unwrap().into(), None)
}

#[test]
fn json_may_be_as_loose_as_gson_takes_it() {
    let loose = "/* licence */ {models = [{ # one\n name: 'It\\'s \\ud83d\\ude00'; vertices => [{id: 1.50, name: NULL, properties: [[blocked, True]]},], // two\n actions: ['a\r\n = 1']}]}";
    let strict = json!({ "models": [{ "name": "It's 😀", "actions": ["a = 1"], "vertices": [{ "id": "1.50", "blocked": true }] }] });
    assert_eq!(read(loose).unwrap(), read(&strict.to_string()).unwrap());
    for (text, fault) in [
        (
            "{\"models\": [\n{} {}]}",
            ":2: this is not JSON: `,` or `]` is expected",
        ),
        ("{\"models\": [{\"name\": \"a", "closing quote"),
        ("{\"models\": [{\"name\": \"C:\\dir\"}]}", "backslash"),
        ("{} {}", "the end of the file"),
        (&"[".repeat(200), "more than 128 deep"),
        (&"<a>".repeat(200), "more than 128 deep"),
        ("<graphml><graph>", "before its last tag"),
        (
            "<graphml><graph><node id='a'/></graph></graphml>",
            "no node that yEd has drawn",
        ),
    ] {
        let why = read(text).unwrap_err();
        assert!(why.contains(fault), "{why}");
    }
}

#[test]
fn a_label_has_the_fields_of_graphwalkers_grammar() {
    let of_edge = |label| {
        let mut edge =
            read(&drawing(&[node("a", ""), edge("e", "a", "a", label)]))?["edges"][0].take();
        edge.as_object_mut()
            .unwrap()
            .retain(|key, _| !["id", "sourceVertexId", "targetVertexId"].contains(&key.as_str()));
        Ok::<_, String>(edge)
    };
    for (label, fields) in [
        (
            "a.b;c[n[0]&gt;1]/n=0; s='x;y';",
            json!({ "name": "a.b;c", "guard": "n[0]>1", "actions": ["n=0; s='x;y';"] }),
        ),
        (
            "/ n++;\r\nWeight = .5 dependency=70 BLOCKED e",
            json!({ "name": "e", "actions": ["n++;"], "weight": 0.5, "dependency": 70.0, "blocked": true }),
        ),
        (
            "e /* not [this] */ // nor this\nREQTAG: UC 1.2, R2 BLOCKED",
            json!({ "name": "e", "requirements": ["UC 1.2", "R2 BLOCKED"] }),
        ),
        (
            "<![CDATA[開く [a<b]]]>",
            json!({ "name": "開く", "guard": "a<b" }),
        ),
    ] {
        assert_eq!(of_edge(label).unwrap(), fields);
    }
    for label in [
        "two words",
        "1st",
        "e / n++",
        "e [a] [b]",
        "e SHARED:S",
        "e weight=",
    ] {
        assert!(
            of_edge(label)
                .unwrap_err()
                .contains("is no label of an edge"),
            "{label}"
        );
    }
}

#[test]
fn a_drawing_has_a_start_groups_and_notes() {
    let text = drawing(&[
        format!(
            "<node id='g'><graph>{}</graph></node>",
            node("g::b", "v_B SHARED : Hall")
        ),
        node("s", " START "),
        node("a", "v_A\nINIT: n = 0;"),
        node("note", "any words at all").replace("ShapeNode", "UMLNoteNode"),
        edge("in", "s", "a", "e_In"),
        edge("ab", "a", "g::b", "e_AB"),
        edge("lost", "a", "g", "e_Lost"),
    ]);
    let model = read(&text).unwrap();
    assert_eq!(
        json!([
            model["startElementId"],
            model["actions"],
            model["vertices"],
            model["edges"]
        ]),
        json!([
            "in",
            ["n = 0;"],
            [{ "id": "a", "name": "v_A" }, { "id": "g::b", "name": "v_B", "sharedState": "Hall" }],
            [{ "id": "in", "name": "e_In", "targetVertexId": "a" }, { "id": "ab", "name": "e_AB", "sourceVertexId": "a", "targetVertexId": "g::b" }]
        ])
    );
    let graph = Graph::new(Document::stored(&Names::default(), &text).unwrap()).unwrap();
    assert!(check(&graph.into(), None).notes[0].contains("e_Lost is left out"));
}

#[test]
fn a_file_is_read_in_the_encoding_that_it_was_saved_in() {
    let (folder, xml) = (
        tempfile::tempdir().unwrap(),
        drawing(&[node("a", "v_Café")]),
    );
    let latin = |text: &str| Vec::from_iter(text.chars().map(|letter| letter as u8));
    let wide = format!("\u{feff}<?xml version='1.0' encoding='UTF-16'?>{xml}");
    for bytes in [
        format!("\u{feff}{xml}").into_bytes(),
        latin(&format!("<?xml version='1.0' encoding='ISO-8859-1'?>{xml}")),
        wide.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        latin(r#"{"models": [{"vertices": [{"name": "v_Café"}]}]}"#),
    ] {
        let path = folder.path().join("cafe");
        std::fs::write(&path, bytes).unwrap();
        assert!(
            Document::read(&[path])
                .unwrap()
                .facts()
                .elements
                .contains("v_Café")
        );
    }
}

#[test]
fn an_end_that_names_no_vertex_is_no_end() {
    let mut loose = model("m", "in >a\n ab a>b\n ba b>a");
    (loose["startElementId"], loose["edges"][0]["sourceVertexId"]) = ("e0".into(), "Start".into());
    assert_eq!(findings(std::slice::from_ref(&loose)).faults, [""; 0]);
    for key in ["sourceVertexId", "targetVertexId"] {
        let mut models = [loose.clone()];
        models[0]["edges"][2][key] = "typo".into();
        let flaw = format!("the {key} of the edge e2 is typo");
        assert_eq!(
            walk_of(&models, "a_star(reached_vertex(b))", 1)
                .unwrap()
                .join(" "),
            "in a ab b"
        );
        assert!(walk_of(&models, "", 1).unwrap_err().contains(&flaw));
        assert!(findings(&models).faults[0].contains(&flaw));
    }
}

#[test]
fn a_model_has_no_start_if_its_start_is_not_its_own() {
    let mut models = [
        model("room", "sit $s>$s"),
        model("hall", "knock a>a\n go a>$s\n in >a"),
    ];
    models
        .iter_mut()
        .for_each(|model| model["startElementId"] = "e2".into());
    assert_eq!(
        walk_of(&models, "a_star(reached_edge(sit))", 1)
            .unwrap()
            .join(" "),
        "in a go $s $s sit $s"
    );
    assert!(findings(&models[..1]).faults[0].contains("its startElementId is e2"));
}

#[test]
fn repeated_ids_and_a_guard_on_a_vertex_mean_what_they_do_in_graphwalker() {
    let models = [json!({
        "startElementId": "a",
        "vertices": [{ "id": "a", "name": "start", "guard": "false" }, { "id": "b", "name": "first" }, { "id": "b", "name": "last" }],
        "edges": [{ "id": "a", "name": "go", "sourceVertexId": "a", "targetVertexId": "b", "weight": -1 }],
    })];
    assert_eq!(walk_of(&models, "", 1).unwrap().join(" "), "start go last");
    assert!(findings(&models).notes[0].contains("several elements have the id b"));
}

#[test]
fn a_model_without_requirements_is_done_with_them() {
    let mut models = [model("first", "in >$s"), model("second", "x $s>b")];
    models[1]["edges"][0]["requirements"] = json!(["R"]);
    models
        .iter_mut()
        .for_each(|model| model["generator"] = "a_star(requirement_coverage(100))".into());
    assert_eq!(walk_of(&models, "", 1).unwrap().join(" "), "in $s $s x b");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_in_json_is_read_as_it_was_written(action in "\\PC*[\n\t\"'\\\\/\u{1}]\\PC*x") {
        let model = read(&json!({ "models": [{ "actions": [action] }] }).to_string()).unwrap();
        prop_assert_eq!(&model["actions"][0], action.trim());
    }

    #[test]
    fn no_label_or_json_makes_a_reader_panic(text in r#"(REQTAG|INIT|SHARED|weight|\\u|[a1é.;:,=/*\[\]{}'"\\ \n]){0,20}"#) {
        for text in [drawing(&[node("a", &text)]), drawing(&[node("a", ""), edge("e", "a", "a", &text)]), text] {
            prop_assert!(read(&text).map_or_else(|why| why.contains("; "), |model| model.is_object()));
        }
    }
}
