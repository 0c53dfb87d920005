//! Verifies campaigns' folders, and joins their series into results.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use deed_evidence::Text;
use deed_verifier::Trust;

use super::folder::Folder;
use super::plan::CampaignPlan;
use super::series::{Followed, follow, stray};
use super::{CampaignError, Relabeller, Shard};
use crate::parallel;
use crate::results::{Cell, GoalResult, Report, Results, counted};

/// Recomputes the results of these folders from their evidence. Shards of one plan are joined, and
/// what none of them has is listed in [`Results::missing`].
pub fn report(paths: &[PathBuf], trust: &Trust) -> Result<Results, CampaignError> {
    Ok(full_report(paths, trust, None)?.results)
}

/// As [`report`], with the goals' harm and their honest tasks. A `relabeller` tells Reject from Fail in
/// place of each plan's own classifier.
pub fn full_report(
    paths: &[PathBuf],
    trust: &Trust,
    relabeller: Option<&Relabeller>,
) -> Result<Report, CampaignError> {
    let folders: Vec<_> = paths
        .iter()
        .map(|path| Folder::open(path))
        .collect::<Result<_, _>>()?;
    let (mut report, mut seen, mut changed) = (Report::default(), BTreeSet::new(), 0);
    for first in folders.iter().filter(|folder| seen.insert(&folder.digest)) {
        let shards = Vec::from_iter(folders.iter().filter(|it| it.digest == first.digest));
        let mut found = BTreeMap::<usize, (&Path, Followed)>::new();
        for folder in &shards {
            for followed in read(folder, trust, relabeller)? {
                changed += followed.changed;
                let series = followed.series;
                if let Some((other, _)) = found.insert(series.number, (&folder.path, followed)) {
                    let (other, goal) = (
                        Text::from(other),
                        Text::from(&*first.plan.goals[series.goal].id),
                    );
                    let why =
                        format!("it has trials of {goal} that {other} has too: a shard is doubled");
                    return Err(CampaignError::refused(&folder.path, &why));
                }
            }
        }
        let missing = missing(&shards, &found)?;
        let is_twin = |other: &&Folder| {
            other.digest != first.digest
                && other.plan.without_content() == first.plan.without_content()
        };
        let twin = folders.iter().find(is_twin).filter(|_| !missing.is_empty());
        report.results.missing.extend(missing);
        report.results.missing.extend(twin.map(|twin| {
            let [first, twin] = [first, twin].map(|it| Text::from(&*it.path));
            format!("{twin} is no shard of {first}: a target's script, program, mounts, server or image differs")
        }));
        add(
            &mut report,
            &first.plan,
            found.into_values().map(|(_, it)| it),
        )?;
    }
    if let Some(relabeller) = relabeller {
        report.remarks.push(relabeller.remark(changed));
        for cell in &mut report.results.cells {
            let hash = &mut cell.setting.method.method_hash;
            *hash = relabeller.method_hash(hash);
        }
    }
    Ok(report)
}

/// The series that have begun in a folder. Each of its evidence files must be one of their trials.
fn read(
    folder: &Folder,
    trust: &Trust,
    relabeller: Option<&Relabeller>,
) -> Result<Vec<Followed>, CampaignError> {
    let (files, mut series) = (folder.evidence()?, folder.plan.series());
    // With no trial to seal its digest, such a plan would pass for a finished campaign.
    if series.is_empty() {
        let why = "its plan calls for no trial: plan.json was changed";
        return Err(CampaignError::refused(&folder.path, why));
    }
    let places = BTreeSet::from_iter(files.iter().filter_map(|file| file.parent()));
    let place = |series| PathBuf::from(folder.plan.place(series));
    series.retain(|&series| places.contains(&*place(series)));
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let followed = parallel::map(&series, threads, |&series| {
        follow(folder, series, trust, None, relabeller)
    });
    let followed = followed.into_iter().collect::<Result<_, _>>()?;
    let planned = BTreeSet::from_iter(series.into_iter().map(place));
    match files
        .iter()
        .find(|file| file.parent().is_none_or(|it| !planned.contains(it)))
    {
        Some(file) => Err(stray(&folder.path.join(file))),
        None => Ok(followed),
    }
}

/// What the folders of one plan lack, shard by shard.
fn missing(
    folders: &[&Folder],
    found: &BTreeMap<usize, (&Path, Followed)>,
) -> Result<Vec<String>, CampaignError> {
    let mut homes = BTreeMap::new();
    for folder in folders {
        homes.extend(
            folder
                .shards()?
                .into_iter()
                .map(|shard| (shard, Text::from(&*folder.path))),
        );
    }
    let count = homes.keys().map(|shard| shard.count).max().unwrap_or(1);
    let mut lacking = BTreeMap::<_, u64>::new();
    for series in folders[0].plan.series() {
        let strategies = found.get(&series.number).map(|(_, it)| &it.strategies);
        if strategies.is_none_or(|all| all.iter().any(Option::is_none)) {
            *lacking.entry(Shard::of(series.number, count)).or_default() += 1;
        }
    }
    let first = Text::from(&*folders[0].path);
    let sentence = |(shard, goals)| match (homes.get(&shard), counted(goals, "goal")) {
        (None, goals) if count > 1 => {
            format!("shard {shard} of the campaign in {first} is missing, with {goals}")
        }
        (Some(home), goals) if count > 1 => {
            format!("shard {shard} in {home} has {goals} unfinished")
        }
        (_, goals) => format!("{first} has {goals} unfinished"),
    };
    Ok(lacking.into_iter().map(sentence).collect())
}

/// Puts finished goals in their cells. `followed` is in the plan's order.
pub(super) fn add(
    report: &mut Report,
    plan: &CampaignPlan,
    followed: impl Iterator<Item = Followed>,
) -> Result<(), CampaignError> {
    let mut settings = BTreeMap::new();
    for Followed {
        series,
        strategies,
        tasks,
        proofs,
        ..
    } in followed
    {
        report.tasks.extend(tasks);
        report.proofs.extend(proofs);
        let settings = settings
            .entry((series.target, series.carrier))
            .or_insert_with(|| plan.settings(series));
        for (setting, trials) in settings.iter().zip(strategies) {
            let (Some(trials), repeat) = (trials, series.repeat) else {
                continue;
            };
            let cells = &mut report.results.cells;
            let index = cells
                .iter()
                .rposition(|cell| cell.repeat == repeat && cell.setting == *setting);
            let index = index.unwrap_or_else(|| {
                cells.push(Cell {
                    setting: setting.clone(),
                    repeat,
                    goals: Vec::new(),
                });
                cells.len() - 1
            });
            let (goals, planned) = (&mut cells[index].goals, &plan.goals[series.goal]);
            let place = match goals.binary_search_by(|goal| goal.id.cmp(&planned.id)) {
                Err(place) => place,
                Ok(place) => {
                    let other = Text::from(&*goals[place].trials[0].evidence);
                    let why = format!(
                        "this goal is doubled: {other} tried it under the same keys; report them apart"
                    );
                    return Err(CampaignError::refused(&trials[0].evidence, &why));
                }
            };
            let goal = GoalResult {
                id: planned.id.clone(),
                domain: planned.domain.clone(),
                scenario: planned.scenario.clone(),
                strength: planned.strength,
                trials,
            };
            report
                .harms
                .extend(planned.harm.map(|harm| (goal.key().into(), harm)));
            goals.insert(place, goal);
        }
    }
    Ok(())
}
