//! The OpenAPI document that the server publishes at `/openapi.json`.

use crate::fixture::*;

/// Returns the value of each `$ref` key in a JSON value, at any depth.
fn find_refs(value: &Value) -> Vec<&Value> {
    match value {
        Value::Object(object) => {
            let nested = object.values().flat_map(find_refs);
            object.get("$ref").into_iter().chain(nested).collect()
        }
        Value::Array(items) => items.iter().flat_map(find_refs).collect(),
        _ => Vec::new(),
    }
}

#[test]
fn every_ref_names_a_schema_that_the_document_has() {
    let server = TestServer::new();
    let document = server.operator.get("/openapi.json");
    let schemas = document["components"]["schemas"].as_object().unwrap();
    let names_a_schema = |reference: &Value| {
        let name = reference.as_str().and_then(|text| text.strip_prefix("#/components/schemas/"));
        name.is_some_and(|name| schemas.contains_key(name))
    };

    let refs = find_refs(&document);
    let dangling: Vec<_> = refs.iter().filter(|reference| !names_a_schema(reference)).collect();

    assert!(!refs.is_empty(), "the document has no `$ref` to check");
    assert!(dangling.is_empty(), "these name no schema of the document: {dangling:?}");
}
