//! A generator is accepted or refused, and never crashes the hub that reads it.
#![no_main]

use std::rc::Rc;

use testrig_model::{Document, Graph};
use testrig_plan::{Model, Names};
use testrig_planfile::Draft;

const GRAPH: &str = r#"{"models": [{"name": "m", "startElementId": "a",
    "vertices": [{"id": "a", "name": "v_a", "requirements": ["r"]}, {"id": "b", "name": "v_b"}],
    "edges": [{"id": "ab", "name": "e_ab", "sourceVertexId": "a", "targetVertexId": "b"},
              {"id": "ba", "name": "e_ba", "sourceVertexId": "b", "targetVertexId": "a"}]}]}"#;

thread_local! {
    static READY: (Rc<Graph>, Model) = {
        let facts = Document::stored(&Names::default(), GRAPH).expect("it is a model").facts();
        let plan = Draft::from_model(facts).finish().expect("it needs no more");
        let model = plan.work.model().expect("it is one").clone();
        (Graph::of(&model).expect("it is a graph").into(), model)
    };
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    READY.with(|(graph, model)| {
        let _ = testrig_model::vet(
            graph,
            &Model {
                generator: Some(text.to_owned()),
                ..model.clone()
            },
        );
    });
});
