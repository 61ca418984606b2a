//! Templates.

use std::collections::BTreeMap;

use chrono::Utc;
use rehearse_actors::Result;
use rehearse_store::{CATEGORIES, CaseChange, TargetType, Template, TemplateMetadata, TemplateVariable};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::operation::{Call, NoArguments, pick, with};

#[derive(Deserialize, JsonSchema)]
pub struct Filter {
    category: Option<String>,
    target_type: Option<TargetType>,
    tag: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct TemplateId {
    template_id: String,
}

/// What creating and updating have in common.
#[derive(Deserialize, JsonSchema)]
struct Details {
    description: Option<String>,
    target_type: Option<TargetType>,
    category: Option<String>,
    tags: Option<Vec<String>>,
    /// Descriptions and defaults. Default: one required variable for each hole.
    variables: Option<Vec<TemplateVariable>>,
    metadata: Option<TemplateMetadata>,
}

#[derive(Deserialize, JsonSchema)]
pub struct NewTemplate {
    name: String,
    /// A test with ${name} holes.
    dsl_template: String,
    #[serde(flatten)]
    details: Details,
}

#[derive(Deserialize, JsonSchema)]
pub struct Change {
    template_id: String,
    name: Option<String>,
    dsl_template: Option<String>,
    #[serde(flatten)]
    details: Details,
}

#[derive(Deserialize, JsonSchema)]
pub struct Instantiation {
    template_id: String,
    project_id: String,
    case_name: String,
    description: Option<String>,
    #[serde(default)]
    variables: Map<String, Value>,
}

#[derive(Deserialize, JsonSchema)]
pub struct FromCase {
    project_id: String,
    case_id: String,
    template_name: String,
    description: Option<String>,
    category: Option<String>,
    /// Each literal text, and the variable that replaces it.
    #[serde(default)]
    variable_mappings: BTreeMap<String, String>,
}

impl Details {
    fn apply(self, mut template: Template) -> Template {
        template.description = self.description.unwrap_or(template.description);
        template.target_type = self.target_type.unwrap_or(template.target_type);
        template.variables = self.variables.filter(|given| !given.is_empty()).unwrap_or(template.variables);
        template.metadata = self.metadata.unwrap_or(template.metadata);
        template.metadata.category = self.category.unwrap_or(template.metadata.category);
        template.metadata.tags = self.tags.unwrap_or(template.metadata.tags);
        template
    }
}

fn derived(template: &Template) -> Value {
    json!({ "category": template.metadata.category, "tags": template.metadata.tags, "variable_count": template.variables.len() })
}

fn view(template: &Template) -> Value {
    with(json!(template), derived(template))
}

async fn load(call: &Call, id: String) -> Result<Template> {
    call.service.store(move |storage| storage.templates.get(&id)).await
}

async fn save(call: &Call, template: Template) -> Result<Value> {
    call.service.store(move |storage| storage.templates.save(&template).map(|()| view(&template))).await
}

pub async fn list(call: Call, Filter { category, target_type, tag }: Filter) -> Result<Value> {
    let mut all = call.service.store(|storage| storage.templates.list()).await?;
    all.retain(|it| {
        category.as_ref().is_none_or(|category| *category == it.metadata.category)
            && target_type.is_none_or(|kind| kind == it.target_type)
            && tag.as_ref().is_none_or(|tag| it.metadata.tags.contains(tag))
    });
    Ok(all
        .iter()
        .map(|it| with(pick(it, "id name description target_type usage_count created_at updated_at"), derived(it)))
        .collect())
}

pub async fn get(call: Call, TemplateId { template_id }: TemplateId) -> Result<Value> {
    Ok(view(&load(&call, template_id).await?))
}

pub async fn create(call: Call, NewTemplate { name, dsl_template, details }: NewTemplate) -> Result<Value> {
    save(&call, details.apply(Template::new(name, dsl_template))).await
}

pub async fn update(call: Call, Change { template_id, name, dsl_template, details }: Change) -> Result<Value> {
    let template = load(&call, template_id).await?;
    let mut template = Template { name: name.unwrap_or(template.name), updated_at: Utc::now(), ..template };
    dsl_template.into_iter().for_each(|text| template.set_text(text));
    save(&call, details.apply(template)).await
}

pub async fn delete(call: Call, TemplateId { template_id }: TemplateId) -> Result<Value> {
    Ok(pick(&call.service.store(move |storage| storage.templates.delete(&template_id)).await?, "id name"))
}

pub async fn instantiate(
    call: Call,
    Instantiation { template_id, project_id, case_name, description, variables }: Instantiation,
) -> Result<Value> {
    let template = load(&call, template_id.clone()).await?;
    let change = CaseChange { name: Some(case_name), description, ..CaseChange::default() };
    let secrets = call.service.secrets();
    secrets.add_fields(&variables.clone().into(), 1);
    let (case, source) = call.service.instantiate(template_id, project_id, variables, change).await?;
    let origin = json!({ "case_id": case.id, "template_id": template.id, "template_name": template.name, "dsl_content": secrets.mask(&source) });
    Ok(with(pick(&case, "name project_id step_count path"), origin))
}

pub async fn from_case(
    call: Call,
    FromCase { project_id, case_id, template_name, description, category, variable_mappings }: FromCase,
) -> Result<Value> {
    let case = call.service.case(Some(project_id.clone()), case_id).await?;
    let source_case = call.service.summary(case.clone()).await?.name;
    let (project, mut template) = call
        .service
        .store(move |storage| {
            Ok((
                storage.library.project(&project_id)?,
                Template::from_test(template_name, &case.source()?, &variable_mappings)?,
            ))
        })
        .await?;
    template.target_type = project.target_type;
    let tags = Some(vec!["from-case".into(), project.name.clone()]);
    let details = Details { description, category, tags, target_type: None, variables: None, metadata: None };
    Ok(with(
        save(&call, details.apply(template)).await?,
        json!({ "source_case": source_case, "source_project": project.name }),
    ))
}

pub async fn categories(_: Call, _: NoArguments) -> Result<Value> {
    Ok(json!(CATEGORIES))
}
