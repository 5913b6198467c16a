//! Tokio, behind the command line of main.cc. Each family of workloads is a module with a list
//! called `WORKLOADS`.

#![deny(warnings)]

mod harness;
mod main_job;
mod mutex;
mod streams;
mod whole_request;

use std::process::ExitCode;

const FAMILIES: &[&[harness::Workload]] =
    &[main_job::WORKLOADS, mutex::WORKLOADS, streams::WORKLOADS, whole_request::WORKLOADS];

fn main() -> ExitCode {
    let mut workloads = FAMILIES.iter().copied().flatten();
    let Some(wanted) = std::env::args().nth(1) else {
        workloads.for_each(|(name, _)| println!("{name}"));
        return ExitCode::SUCCESS;
    };
    let Some((_, run)) = workloads.find(|(name, _)| *name == wanted) else {
        eprintln!("No workload is called {wanted}.");
        return ExitCode::FAILURE;
    };
    // As for the C++ programs: glibc skips its atomics until there has been a second thread.
    std::thread::spawn(|| ()).join().unwrap();
    let members: Vec<_> =
        run().iter().map(|(name, value)| format!("\"{name}\": {value}")).collect();
    println!("{{{}}}", members.join(", "));
    ExitCode::SUCCESS
}
