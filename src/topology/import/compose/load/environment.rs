//! Puts together the environment of a service, once all files of its project have been merged.

use std::collections::BTreeMap;
use std::io::ErrorKind;

use super::{ProjectLoader, unreadable};
use crate::base::diagnostic::Diagnostics;
use crate::topology::import::compose::service::{ComposeService, SpannedText};
use crate::topology::import::compose::variables::Variables;

impl ProjectLoader<'_> {
    /// Gives `service` its whole environment. The values that it writes itself win over those that
    /// it inherits by name, and those win over its env files.
    pub(super) fn complete_environment(
        &mut self,
        service: &mut ComposeService,
    ) -> Result<(), Diagnostics> {
        let mut environment = self.read_service_env_files(service)?;

        for (name, span) in std::mem::take(&mut service.inherited_variables) {
            if let Some(text) = self.expander.look_up(&name, &[&service.outer_variables]) {
                environment.insert(name, SpannedText { text, span });
            } else {
                // The variable is kept with no value, since its name alone can mark it as a secret.
                environment.entry(name).or_insert_with_key(|name| {
                    self.expander.note_unset(name.clone());
                    SpannedText { text: String::new(), span }
                });
            }
        }

        environment.append(&mut service.environment);
        service.environment = environment;
        Ok(())
    }

    /// Reads the variables of the service's env files. Later files win over earlier ones.
    fn read_service_env_files(
        &mut self,
        service: &ComposeService,
    ) -> Result<BTreeMap<String, SpannedText>, Diagnostics> {
        let mut environment = BTreeMap::new();
        let mut earlier_variables = Variables::default();

        for file in &service.env_files {
            let path = self.root.join(&file.path);
            let text = match self.project_files.read(&path) {
                // Values are only searched for hosts, so a raw file's quotes can simply be dropped.
                Ok(text) if file.is_raw => text.replace('$', "$$").replace(['"', '\''], " "),
                Ok(text) => text,
                Err(cause) if cause.kind() == ErrorKind::NotFound => {
                    self.missing_env_files.insert(file.path.to_string_lossy().into_owned());
                    continue;
                }
                Err(cause) => return Err(unreadable(&path, &cause, &file.span)),
            };
            self.count_imported_bytes(text.len(), &file.span)?;

            let scopes = [&*service.outer_variables, &earlier_variables];
            for assignment in
                self.expander.read_env_file(&path.to_string_lossy(), &text, &scopes)?
            {
                earlier_variables.insert(assignment.name.clone(), assignment.value.clone());
                let value = SpannedText { text: assignment.value, span: assignment.span };
                environment.insert(assignment.name, value);
            }
        }
        Ok(environment)
    }
}
