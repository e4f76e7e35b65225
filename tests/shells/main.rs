//! The runner under real shells, through `sweep apply --target local`. Every shell gets the same scenarios.

#[path = "../support/mod.rs"]
mod support;

mod completions;
mod endings;
mod environment;
mod lines;
mod metrics;
mod shell;

use support::scripted;

macro_rules! under {
    ($module:ident, $shell:ident $(, #[$ignore:meta])?) => {
        under!(@each $module, $shell, [$(#[$ignore])?], endings: [
            a_failure_leaves_its_neighbour_to_finish,
            term_reaches_each_run_once_and_is_no_success,
            a_wrapped_program_gets_the_grace_time,
            kill_follows_the_grace_time,
            each_attempt_has_its_own_timeout,
            retries_repeat_only_the_failed_run,
            children_neither_hang_the_runner_nor_survive,
            a_failed_setup_fails_its_runs,
            a_setup_that_ignores_term_can_be_cancelled,
            a_missing_command_is_named,
        ], lines: [
            lines_are_live,
            long_lines_come_back_whole,
            odd_bytes_come_back_unchanged,
            nothing_printed_passes_for_a_record,
        ], metrics: [
            the_runner_and_the_client_read_lines_alike,
            values_are_those_of_the_last_attempt_and_its_file,
        ], environment: [
            awkward_values_arrive_unchanged,
            setup_prepares_the_runs,
            the_users_path_is_theirs_alone,
            a_run_is_told_who_it_is,
            a_hundred_runs_share_a_container,
            a_large_value_arrives_in_a_file,
            each_run_gets_its_own_device,
            neighbours_get_their_shares,
        ]);
    };
    (@each $module:ident, $shell:ident, $attributes:tt, $($file:ident: [$($scenario:ident,)*]),*) => {
        mod $module {
            $($(under!(@one $shell, $attributes, $file, $scenario);)*)*
        }
    };
    (@one $shell:ident, [$($attribute:tt)*], $file:ident, $scenario:ident) => {
        #[test]
        $($attribute)*
        fn $scenario() {
            crate::$file::$scenario(crate::shell::Shell::$shell);
        }
    };
}

under!(own_sh, Own);
under!(bash_without_setsid, BashWithoutSetsid);
under!(busybox, Busybox, #[ignore = "needs busybox"]);
under!(bash_without_proc, BashWithoutProc, #[ignore = "needs unshare and mount namespaces"]);
