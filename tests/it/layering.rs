//! The import graph of `src/`: a module imports only from earlier layers, and no files or directories form a cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

const LAYERS: &str = "error random text system numeric data resample metrics stats io sources learn preprocessing \
    model_selection classifiers settings spec store engine evaluation report run track cluster cli bench_support fuzz_support";

/// A module's path from the crate root.
type Module = Vec<String>;
type Graph = BTreeMap<Module, BTreeSet<Module>>;

/// The code of each module under `directory`, without comments, tests and the re-exports of the public API.
fn read_modules(directory: &Path, parent: &[String], modules: &mut BTreeMap<Module, String>) {
    let parent_files = [directory.join("lib.rs"), directory.join("mod.rs"), directory.with_extension("rs")];
    let parent_code = parent_files.iter().find_map(|file| std::fs::read_to_string(file).ok()).unwrap_or_default();
    for path in directory.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let is_test = parent_code.lines().zip(parent_code.lines().skip(1)).any(|(attribute, item)| {
            (attribute == "#[cfg(test)]" || attribute.starts_with("#[cfg(all(test,"))
                && item.ends_with(&format!("mod {name};"))
        });
        if is_test || ["lib", "main"].contains(&name) {
            continue;
        }
        let module = if name == "mod" { parent.to_vec() } else { [parent, &[name.to_owned()]].concat() };
        if path.is_dir() {
            read_modules(&path, &module, modules);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = std::fs::read_to_string(&path).unwrap();
            let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            let code: String = lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
            let is_facade = name == "mod" && module.len() == 1;
            let statements =
                code.split_inclusive(';').filter(|statement| !(is_facade && statement.contains("pub use ")));
            modules.insert(module, statements.collect());
        }
    }
}

/// Every path in `code`, with the braces of `use` expanded.
fn list_paths(code: &str) -> Vec<Vec<String>> {
    let spaced = code.replace("::{", " ::{ ").replace("::", " :: ").replace(" :: {", " ::{");
    let mut tokens = spaced.split_inclusive(|c: char| !c.is_alphanumeric() && !"_:{".contains(c));
    let mut prefixes: Vec<Vec<String>> = Vec::new();
    let mut paths = vec![Vec::new()];
    let mut continues_path = false;
    for token in &mut tokens {
        let word = token.trim_end_matches(|c: char| !c.is_alphanumeric() && !"_:{".contains(c));
        match word {
            "" => {}
            "::" => continues_path = true,
            "::{" => prefixes.push(paths.last().unwrap().clone()),
            _ => {
                if !std::mem::take(&mut continues_path) {
                    paths.push(prefixes.last().cloned().unwrap_or_default());
                }
                paths.last_mut().unwrap().push(word.to_owned());
            }
        }
        if token.ends_with('}') {
            prefixes.pop();
        }
    }
    paths.retain(|path| path.len() > 1);
    paths
}

/// The innermost module that `path` names from within `importer`.
fn resolve_path(importer: &Module, path: &[String], modules: &BTreeMap<Module, String>) -> Module {
    let mut module = importer.clone();
    for segment in path {
        match segment.as_str() {
            "crate" => module.clear(),
            "super" => _ = module.pop(),
            "self" => {}
            _ if modules.contains_key(&[&module[..], std::slice::from_ref(segment)].concat()) => {
                module.push(segment.clone())
            }
            _ => break,
        }
    }
    module
}

fn build_graph(modules: &BTreeMap<Module, String>) -> Graph {
    let list_imports = |(importer, code): (&Module, &String)| {
        let imports = list_paths(code).into_iter().map(|path| resolve_path(importer, &path, modules));
        (importer.clone(), imports.filter(|import| import != importer && !import.is_empty()).collect())
    };
    modules.iter().map(list_imports).collect()
}

/// The same imports between siblings, where a directory stands for everything in it.
fn lift_to_siblings(graph: &Graph) -> Graph {
    let mut lifted = Graph::new();
    for (importer, imports) in graph {
        for import in imports {
            if let Some(depth) = importer.iter().zip(import).position(|(a, b)| a != b) {
                lifted.entry(importer[..=depth].to_vec()).or_default().insert(import[..=depth].to_vec());
            }
        }
    }
    lifted
}

/// The modules that are left after repeatedly removing those that import no remaining one, or that none imports.
fn find_cyclic_modules(mut graph: Graph) -> Vec<String> {
    loop {
        let imported: BTreeSet<Module> = graph.values().flatten().cloned().collect();
        let remaining: BTreeSet<Module> = graph.keys().cloned().collect();
        graph.retain(|module, imports| imported.contains(module) && !imports.is_disjoint(&remaining));
        if graph.len() == remaining.len() {
            return graph.keys().map(|module| module.join("::")).collect();
        }
    }
}

fn list_upward_imports(graph: &Graph) -> Vec<String> {
    let find_layer = |module: &Module| {
        LAYERS
            .split_whitespace()
            .position(|layer| layer == module[0])
            .unwrap_or_else(|| panic!("{module:?} has no layer"))
    };
    let edges = graph.iter().flat_map(|(importer, imports)| imports.iter().map(move |import| [importer, import]));
    let upward = edges.filter(|[importer, import]| find_layer(import) > find_layer(importer));
    upward.map(|edge| edge.map(|module| module.join("::")).join(" imports ")).collect()
}

#[test]
fn the_source_has_no_upward_import_and_no_cycle() {
    let mut modules = BTreeMap::new();
    read_modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[], &mut modules);
    let graph = build_graph(&modules);
    assert!(graph.values().map(BTreeSet::len).sum::<usize>() > modules.len(), "the imports were not parsed");
    assert_eq!(list_upward_imports(&graph), [""; 0]);
    assert_eq!(find_cyclic_modules(lift_to_siblings(&graph)), [""; 0]);
    assert_eq!(find_cyclic_modules(graph), [""; 0]);
}

#[test]
fn upward_imports_and_cycles_are_found() {
    let sources = [
        ("data", "mod a;"),
        ("data::a", "use super::{b::{self, B}, c::C};"),
        ("data::b", "fn f() { crate::data::a::g() }"),
        ("data::c", "use std::fmt;\nuse crate::{\n    cli::main,\n};"),
        ("cli", ""),
    ];
    let split_name = |name: &str| name.split("::").map(str::to_owned).collect();
    let graph = build_graph(&sources.iter().map(|(name, code)| (split_name(name), code.to_string())).collect());
    assert_eq!(list_upward_imports(&graph), ["data::c imports cli"]);
    assert_eq!(find_cyclic_modules(graph), ["data::a", "data::b"]);
}
